// A persistent RNN (Diamos and others, 2016) on a cluster, which runs every step of 8 sequences with its weights on the
// chip. Each warp multiplies its units' weights by the whole state, and writes its part of the new state straight into
// the shared memory of every block.
#pragma once
#include "common/mbarrier.cuh"
#include "recurrent/cell.cuh"
#include "recurrent/resident_weights.cuh"

/// The Problem also gives the pointer `x` with `x_stride(axis)` over [sequence, time, direction, row], and
/// `bias(direction, row)`.
template <const RecurrentConfig& config, typename Problem>
struct PersistentRnn {
  using Operand = typename Problem::Element;
  using Weights = ResidentWeights<config, Problem>;
  using State = typename Weights::State;
  static constexpr auto storage = config.shared_storage();
  static constexpr int gates = config.gates, cluster = config.cluster, units = config.units;
  /// The input is read this many steps ahead, to hide the latency of memory. It is even, as the state has two buffers.
  static constexpr int lookahead = 2;

  /// Sends a warp's 8 units to `rows` in every block. Four lanes hold the 8 sequences of a unit. They gather pieces of
  /// 16 bytes, and share out the blocks to send them to.
  template <int count>
  static INLINE void broadcast_state(const Pack<u32, count>& own, u32 rows, Mbarrier full) {
    const int lane = threadIdx.x % 32;
    if constexpr (Weights::is_tf32) {
      const int sequence = lane % 8, first_unit = lane % 16 / 8 * 4;
      Pack<u32, 4> words;
      EACH(i, 4) {
        const int from = 4 * (first_unit + i) + sequence / 2;
        const u32 even = __shfl_sync(~0u, own[0], from), odd = __shfl_sync(~0u, own[1], from);
        words[i] = sequence % 2 == 0 ? even : odd;
      }
      EACH(i, cluster / 2) store_remote(2 * i + lane / 16, rows + 16 * (lane % 16), full, words);
    } else {
      Pack<u32, 4> words[count];
      EACH(i, 4 * count) words[i / 4][i % 4] = __shfl_sync(~0u, own[i % count], i / count, 4);
      EACH(i, ceil_div(cluster, 4)) {
        const int rank = 4 * i + lane % 4;
        if (rank < cluster) EACH(j, count) store_remote(rank, rows + 16 * (lane / 4 * count + j), full, words[j]);
      }
    }
  }

  static INLINE void run(const Problem& p) {
    State* buffers = shared_pointer<State>(storage.state);
    const Mbarrier full = {shared_address(storage.state_full)};
    const int direction = blockIdx.x / cluster % config.directions;
    const int first_sequence = blockIdx.x / cluster / config.directions * 8 + threadIdx.x % 4 * 2;
    const int own_unit = (blockIdx.x % cluster * config.warps() + threadIdx.x / 32) * 8 + threadIdx.x % 32 / 4;
    const int unit = lesser(own_unit, units - 1);

    launch_dependent_grids();
    for (int i = threadIdx.x; i < int(2 * sizeof(State) / 16); i += config.threads)
      reinterpret_cast<uint4*>(buffers)[i] = {};
    if (threadIdx.x == 0) EACH(buffer, 2) full[buffer].init(1);
    Mbarrier::fence_init();
    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    const Weights weights(p, direction, own_unit);
    f32 bias[gates];
    EACH(gate, gates) bias[gate] = p.bias(direction, gate * units + unit)[0];
    ptx::barrier_cluster_arrive_and_wait();
    wait_for_prerequisite_grids();

    Sequence<config, Problem> sequences[2];
    Cell<config, Operand> cells[2];
    bool exists[2];
    EACH(s, 2) {
      exists[s] = first_sequence + s < p.batch() && own_unit < units;
      sequences[s] = {p, lesser(first_sequence + s, p.batch() - 1), direction};
      cells[s] = sequences[s].first_state(p, unit);
    }
    const auto publish = [&](int buffer) {
      if (threadIdx.x == 0) full[buffer].arrive_expect_tx(8 * config.warps() * cluster * 8 * sizeof(Operand));
      broadcast_state(own_unit < units ? Weights::to_words(cells[0].hidden, cells[1].hidden) : Weights::to_words(0, 0),
                      ptx::cvta_to_shared(buffers[buffer][own_unit / 8 * 8]), full[buffer]);
    };
    Operand inputs[lookahead][2][gates];
    const auto load_inputs = [&](int slot, int step) {
      EACH(s, 2) {
        const Operand* from = p.x + sequences[s].index * p.x_stride(0) + direction * p.x_stride(2) +
                              sequences[s].time(lesser(step, p.steps() - 1)) * p.x_stride(1);
        EACH(gate, gates) inputs[slot][s][gate] = from[(gate * units + unit) * p.x_stride(3)];
      }
    };
    EACH(slot, lookahead) load_inputs(slot, slot);
    publish(0);

#pragma unroll 1
    for (int first_step = 0; first_step < p.steps(); first_step += lookahead) {
      EACH(slot, lookahead) {
        const int step = first_step + slot, buffer = slot % 2;
        if (step >= p.steps()) break;
        f32 input[2][gates];
        typename Weights::Accumulators d = {};
        EACH(s, 2) EACH(gate, gates) {
          input[s][gate] = widen(inputs[slot][s][gate]);
          d[0][gate / 2][gate % 2 * 2 + s] = bias[gate];
        }
        load_inputs(slot, step + lookahead);
        full[buffer].wait(step / 2 % 2);
        weights.multiply(d, buffers[buffer]);
        EACH(s, 2) {
          f32 recurrent[gates];
          EACH(gate, gates) recurrent[gate] = d[0][gate / 2][gate % 2 * 2 + s] + d[1][gate / 2][gate % 2 * 2 + s];
          if (!config.has_lengths || step < sequences[s].length) cells[s].step(input[s], recurrent);
        }
        publish(buffer ^ 1);
        EACH(s, 2) {
          if (exists[s])
            *sequences[s].output(p, step, unit) = narrow<Operand>(step < sequences[s].length ? cells[s].hidden : 0);
        }
      }
    }

    EACH(s, 2) {
      if (exists[s]) sequences[s].write_last_state(p, unit, cells[s]);
    }
    // A block must outlive all that is sent to it.
    full[p.steps() % 2].wait(p.steps() / 2 % 2);
    ptx::barrier_cluster_arrive_and_wait();
  }
};
