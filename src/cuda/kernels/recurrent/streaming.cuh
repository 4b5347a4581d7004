// A recurrent layer of any size and type, on any GPU. A block runs every step of one sequence in one direction, as a
// GEMV that reads the weights again on each step.
#pragma once
#include "common/grid.cuh"
#include "recurrent/cell.cuh"

/// The Problem also gives the pointer `scratch`, `input(sequence, time, direction, row)`, `weights(direction, row, k)`
/// and `bias(direction, row)`.
template <const RecurrentConfig& config, typename Problem>
struct StreamingRnn {
  using Element = typename Problem::Element;
  using Value = Wide<Element>;
  static constexpr int gates = config.gates, width = config.weight_width, sharers = config.threads_per_unit;

  static INLINE void gemv(const Problem& p, const Value* hidden, Index direction, Index unit, Value (&sums)[gates]) {
#pragma unroll 4
    for (Index k = int(threadIdx.x % sharers) * width; k < p.units(); k += sharers * width) {
      const auto state = load<width>(hidden + k);
      EACH(gate, gates) {
        const auto weights = p.weights(direction, gate * p.units() + unit, k);
        EACH(e, width) sums[gate] += weights[e] * state[e];
      }
    }
    EACH(gate, gates) {
      for (int mask = 1; mask < sharers; mask *= 2) sums[gate] += shuffle_xor(sums[gate], mask);
      sums[gate] += p.bias(direction, gate * p.units() + unit)[0];
    }
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Sequence<config, Problem> sequence(p, blockIdx.x / config.directions, blockIdx.x % config.directions);
    const Index units = p.units(), direction = sequence.direction;
    // The scratch holds two rows of hidden state, which take turns, and one of memory.
    Value* rows = p.scratch + blockIdx.x * 3 * units;
    Value* memory = rows + 2 * units;
    for (Index unit = threadIdx.x; unit < units; unit += config.threads) {
      const auto state = sequence.first_state(p, unit);
      rows[unit] = state.hidden;
      memory[unit] = state.memory;
    }

    for (Index step = 0; step < sequence.length; ++step) {
      const Value* hidden = rows + step % 2 * units;
      __syncthreads();
      for (Index first = 0; first < units; first += config.threads / sharers) {
        const Index own = first + threadIdx.x / sharers, unit = lesser(own, units - 1);
        Value input[gates], sums[gates] = {};
        EACH(gate, gates) input[gate] = p.input(sequence.index, sequence.time(step), direction, gate * units + unit)[0];
        gemv(p, hidden, direction, unit, sums);
        if (threadIdx.x % sharers != 0 || own >= units) continue;
        Cell<config, Element> state = {hidden[unit], memory[unit]};
        state.step(input, sums);
        rows[(step + 1) % 2 * units + unit] = state.hidden;
        memory[unit] = state.memory;
        *sequence.output(p, step, unit) = narrow<Element>(state.hidden);
      }
    }

    __syncthreads();
    for (Index unit = threadIdx.x; unit < units; unit += config.threads) {
      for (Index step = sequence.length; step < p.steps(); ++step) *sequence.output(p, step, unit) = narrow<Element>(0);
      sequence.write_last_state(p, unit, {rows[sequence.length % 2 * units + unit], memory[unit]});
    }
  }
};
