// A recurrent layer of any size and type, on any GPU. A block runs every step of one sequence in one direction, and
// reads the weights again on each step: `members` threads share a unit's sums.
#pragma once
#include "cell.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  using Value = Wide<Element>;
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Sequence<Problem> sequence(p, blockIdx.x / directions, blockIdx.x % directions);
  const Index units = p.units(), direction = sequence.direction;
  // Two rows of hidden state, which take turns, and one of memory.
  Value* rows = p.scratch + blockIdx.x * 3 * units;
  Value* memory = rows + 2 * units;
  for (Index unit = threadIdx.x; unit < units; unit += threads) {
    const auto state = sequence.first_state(p, unit);
    rows[unit] = state.hidden, memory[unit] = state.memory;
  }

  const int member = threadIdx.x % members;
  for (Index step = 0; step < sequence.length; ++step) {
    const Value* hidden = rows + step % 2 * units;
    __syncthreads();
    for (Index first = 0; first < units; first += threads / members) {
      const Index own = first + threadIdx.x / members, unit = lesser(own, units - 1);
      Value input[gates], sums[gates] = {};
      EACH(gate, gates) input[gate] = p.input(sequence.index, sequence.time(step), direction, gate * units + unit)[0];
#pragma unroll 4
      for (Index k = member * width; k < units; k += members * width) {
        const auto state = load<width>(hidden + k);
        EACH(gate, gates) {
          const auto weights = p.weights(direction, gate * units + unit, k);
          EACH(lane, width) sums[gate] += weights[lane] * state[lane];
        }
      }
      EACH(gate, gates) {
        for (int mask = 1; mask < members; mask *= 2) sums[gate] += exchange(sums[gate], mask);
        sums[gate] += p.bias(direction, gate * units + unit)[0];
      }
      if (member != 0 || own >= units) continue;
      Unit<Value> state = {hidden[unit], memory[unit]};
      state.step(input, sums);
      rows[(step + 1) % 2 * units + unit] = state.hidden, memory[unit] = state.memory;
      *sequence.result(p, step, unit) = narrow<Element>(state.hidden);
    }
  }

  __syncthreads();
  for (Index unit = threadIdx.x; unit < units; unit += threads) {
    for (Index step = sequence.length; step < p.steps(); ++step) *sequence.result(p, step, unit) = narrow<Element>(0);
    sequence.write_last_state(p, unit, {rows[sequence.length % 2 * units + unit], memory[unit]});
  }
}
