// A recurrent layer on sm_90, with its weights held on the chip. A cluster runs every step of 8 sequences. Each warp
// keeps the weights of 8 units, multiplies them by the whole state with mma.sync, and sends its part of the new state
// straight into the shared memory of every block.
#pragma once
#include "cell.cuh"
#include "hopper.cuh"
#include "mma.cuh"

constexpr int warps = threads / 32;
/// A fragment's rows are 8 units of one gate, then the same units of the next.
constexpr int gate_pairs = ceil_div(gates, 2);
constexpr int depth_steps = ceil_div(unit_count, 2 * product_depth) * 2;
constexpr int spilled_steps = depth_steps - steps_in_registers;
constexpr int state_rows =
    8 * warps * cluster > product_depth* depth_steps ? 8 * warps* cluster : product_depth* depth_steps;
/// The elements in a register, and the bytes of one unit's state in 8 sequences.
constexpr int per_word = 4 / operand_bytes, state_row_bytes = 8 * operand_bytes;
/// How many steps ahead the input is read, to hide the time that memory takes. Even, as the state has two buffers.
constexpr int lookahead = 2;

struct Shared {
  /// [buffer, unit, sequence]
  Operand state[2][state_rows][8];
  u64 barriers[2];
  uint4 spilled[spilled_steps > 0 ? spilled_steps : 1][gate_pairs][threads];
};

/// Two numbers as tensor cores take them.
template <typename T = Operand>
INLINE auto to_words(f32 first, f32 second) {
  if constexpr (EXACT_FP32) {
    return pair_of(__float_as_uint(first), __float_as_uint(second));
  } else if constexpr (same<T, f32>) {
    return pair_of(round_to_tf32(first), round_to_tf32(second));
  } else {
    return repeat<1>(to_pair<T>(first, second));
  }
}

template <typename Problem>
struct Weights {
  Shared& shared;
  Fragment kept[steps_in_registers][gate_pairs];

  INLINE Weights(const Problem& p, Shared& memory, int direction, int unit) : shared(memory) {
    EACH(k, depth_steps) EACH(pair, gate_pairs) {
      Fragment fragment;
      EACH(i, 4) {
        const int gate = 2 * pair + i % 2, column = product_depth * k + i / 2 * piece + threadIdx.x % 4 * per_word;
        f32 values[2] = {};
        EACH(e, per_word) {
          if (gate >= gates || unit >= unit_count || column + e - e % width >= unit_count) continue;
          values[e] = p.weights(direction, gate * unit_count + unit, column + e - e % width)[e % width];
        }
        fragment[i] = to_words(values[0], values[1])[0];
      }
      if (k < steps_in_registers) {
        kept[k][pair] = fragment;
      } else {
        shared.spilled[k - steps_in_registers][pair][threadIdx.x] = bit_cast<uint4>(fragment);
      }
    }
  }

  INLINE Fragment at(int k, int pair) const {
    return k < steps_in_registers ? kept[k][pair]
                                  : bit_cast<Fragment>(shared.spilled[k - steps_in_registers][pair][threadIdx.x]);
  }

#if EXACT_FP32
  /// The four lanes of a unit each sum a quarter of the depth for all the sequences, and then deal the sequences out.
  INLINE void multiply(f32 (&sums)[2][gate_pairs][4], int buffer) const {
    const int lane = threadIdx.x % 4;
    f32 parts[gates][8] = {};
    EACH(k, depth_steps) EACH(half, 2) {
      const auto state = load<8>(shared.state[buffer][8 * k + 4 * half + lane]);
      EACH(gate, gates) EACH(s, 8) parts[gate][s] += __uint_as_float(at(k, gate / 2)[2 * half + gate % 2]) * state[s];
    }
    EACH(gate, gates) EACH(round, 2) {
      const int mask = 2 >> round, count = 2 * mask;
      f32* own = parts[gate];
      EACH(s, count)
      own[s] = (lane & mask ? own[count + s] : own[s]) + exchange(lane & mask ? own[s] : own[count + s], mask);
      if (round == 1) EACH(s, 2) sums[1][gate / 2][gate % 2 * 2 + s] = own[s];
    }
  }
#else
  /// Two chains of sums for each pair of gates, since one product must wait for the one before it.
  INLINE void multiply(f32 (&sums)[2][gate_pairs][4], int buffer) const {
    const int lane = threadIdx.x % 32;
    EACH(j, depth_steps / 2) {
      Fragment b;
      if constexpr (per_word == 1) {
        EACH(i, 4) b[i] = reinterpret_cast<const u32*>(shared.state[buffer][16 * j + 4 * i + lane % 4])[lane / 4];
      } else {
        b = ptx::ldmatrix_x4_trans(ptx::cvta_to_shared(shared.state[buffer][32 * j + lane]));
      }
      EACH(chain, 2) EACH(pair, gate_pairs) {
        multiply_add(sums[chain][pair], at(2 * j + chain, pair), b[2 * chain], b[2 * chain + 1]);
      }
    }
  }
#endif
};

/// Four lanes hold the 8 sequences of a unit. They pool them, and then share the blocks to send them to.
template <int count>
INLINE void share_state(const Pack<u32, count>& own, u32 row, Barrier barrier) {
  u32 words[count][4];
  EACH(i, 4 * count) words[i / 4][i % 4] = __shfl_sync(~0u, own[i % count], i / count, 4);
  EACH(i, ceil_div(cluster, 4)) {
    const int rank = 4 * i + threadIdx.x % 4;
    if (rank >= cluster) continue;
    EACH(j, count) send(rank, row + 16 * j, barrier, words[j][0], words[j][1], words[j][2], words[j][3]);
  }
}

template <typename Problem>
INLINE void run(const Problem& p) {
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory);
  const Barrier landed = {ptx::cvta_to_shared(shared.barriers)};
  const int direction = blockIdx.x / cluster % directions;
  const int first_sequence = blockIdx.x / cluster / directions * 8 + threadIdx.x % 4 * 2;
  const int own_unit = (blockIdx.x % cluster * warps + threadIdx.x / 32) * 8 + threadIdx.x % 32 / 4;
  const int unit = lesser(own_unit, unit_count - 1);

  let_next_kernel_start();
  for (int i = threadIdx.x; i < 2 * state_rows * state_row_bytes / 16; i += threads)
    reinterpret_cast<uint4*>(shared.state)[i] = {};
  if (threadIdx.x == 0) EACH(buffer, 2) landed[buffer].initialize(1);
  Barrier::publish_initialization();
  if (!weights_fixed) wait_for_previous_kernel();
  const Weights<Problem> weights(p, shared, direction, own_unit);
  f32 bias[gates];
  EACH(gate, gates) bias[gate] = p.bias(direction, gate * unit_count + unit)[0];
  ptx::barrier_cluster_arrive_and_wait();
  wait_for_previous_kernel();

  Sequence<Problem> sequences[2];
  Unit<f32> states[2];
  bool exists[2];
  EACH(s, 2) {
    exists[s] = first_sequence + s < p.batch() && own_unit < unit_count;
    sequences[s] = Sequence<Problem>(p, lesser(first_sequence + s, p.batch() - 1), direction);
    states[s] = sequences[s].first_state(p, unit);
  }
  const auto publish = [&](int buffer) {
    if (threadIdx.x == 0) landed[buffer].arrive_expecting(8 * warps * cluster * state_row_bytes);
    share_state(own_unit < unit_count ? to_words(states[0].hidden, states[1].hidden) : to_words(0, 0),
                ptx::cvta_to_shared(shared.state[buffer][own_unit]), landed[buffer]);
  };
  Operand inputs[lookahead][2][gates];
  const auto fetch_inputs = [&](int slot, int step) {
    EACH(s, 2) {
      const Operand* from = p.x + sequences[s].index * p.x_stride(0) + direction * p.x_stride(2) +
                            sequences[s].time(lesser(step, p.steps() - 1)) * p.x_stride(1);
      EACH(gate, gates) inputs[slot][s][gate] = from[(gate * unit_count + unit) * p.x_stride(3)];
    }
  };
  EACH(slot, lookahead) fetch_inputs(slot, slot);
  publish(0);

#pragma unroll 1
  for (int first_step = 0; first_step < p.steps(); first_step += lookahead) {
    EACH(slot, lookahead) {
      const int step = first_step + slot, buffer = slot % 2;
      if (step >= p.steps()) break;
      f32 input[2][gates], sums[2][gate_pairs][4] = {};
      EACH(s, 2) EACH(gate, gates) {
        input[s][gate] = widen(inputs[slot][s][gate]);
        sums[0][gate / 2][gate % 2 * 2 + s] = bias[gate];
      }
      fetch_inputs(slot, step + lookahead);
      landed[buffer].wait(step / 2 % 2);
      weights.multiply(sums, buffer);
      EACH(s, 2) {
        f32 recurrent[gates];
        EACH(gate, gates) recurrent[gate] = sums[0][gate / 2][gate % 2 * 2 + s] + sums[1][gate / 2][gate % 2 * 2 + s];
        if (!has_lengths || step < sequences[s].length) states[s].step(input[s], recurrent);
      }
      publish(buffer ^ 1);
      EACH(s, 2) {
        if (exists[s])
          *sequences[s].result(p, step, unit) = narrow<Operand>(step < sequences[s].length ? states[s].hidden : 0);
      }
    }
  }

  EACH(s, 2) {
    if (exists[s]) sequences[s].write_last_state(p, unit, states[s]);
  }
  // A block must outlive all that is sent to it.
  landed[p.steps() % 2].wait(p.steps() / 2 % 2);
  ptx::barrier_cluster_arrive_and_wait();
}
