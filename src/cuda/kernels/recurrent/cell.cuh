// One unit of an RNN, a GRU or an LSTM, and the order in which a sequence is walked.
#pragma once
#include "common/functions.cuh"
#include "recurrent/config.hpp"

template <const RecurrentConfig& config, typename Element>
struct Cell {
  using T = Wide<Element>;
  static constexpr int gates = config.gates;
  T hidden;
  T memory;

  static INLINE T tanh(T x) { return Math<Element>::tanh(x); }

  /// Takes the products of the input and of the last state with their weights.
  INLINE void step(const T (&input)[gates], const T (&recurrent)[gates]) {
    const auto gate = [&](int index) { return T(0.5) * tanh(T(0.5) * (input[index] + recurrent[index])) + T(0.5); };
    if constexpr (gates == 1) {
      hidden = tanh(input[0] + recurrent[0]);
    } else if constexpr (gates == 3) {
      const T candidate = tanh(input[gates - 1] + gate(1) * recurrent[gates - 1]);
      hidden = candidate + gate(0) * (hidden - candidate);
    } else {
      memory = gate(2) * memory + gate(0) * tanh(input[gates - 1] + recurrent[gates - 1]);
      hidden = gate(1) * tanh(memory);
    }
  }
};

/// The Problem gives `batch()`, `steps()`, `units()`, `length(sequence)`, `first_hidden` and `first_memory` by
/// direction, sequence and unit, and the pointers `output`, `last_hidden` and `last_memory`.
template <const RecurrentConfig& config, typename Problem>
struct Sequence {
  using Element = typename Problem::Element;
  using State = Cell<config, Element>;

  Index index;
  Index direction;
  Index length;

  INLINE Sequence() = default;
  INLINE Sequence(const Problem& p, Index sequence, Index which_direction)
      : index(sequence), direction(which_direction) {
    length = p.steps();
    if constexpr (config.has_lengths) {
      const i64 given = p.length(index)[0];
      length = given < 0 ? 0 : lesser<i64>(given, length);
    }
  }

  /// Going backward starts at the sequence's own end. The steps past that end come last, either way.
  INLINE Index time(Index step) const {
    return (config.backward || direction == 1) && step < length ? length - 1 - step : step;
  }

  INLINE State first_state(const Problem& p, Index unit) const {
    State state = {p.first_hidden(direction, index, unit)[0]};
    if constexpr (config.gates == 4) state.memory = p.first_memory(direction, index, unit)[0];
    return state;
  }

  INLINE Element* output(const Problem& p, Index step, Index unit) const {
    return p.output + ((index * p.steps() + time(step)) * config.directions + direction) * p.units() + unit;
  }

  INLINE void write_last_state(const Problem& p, Index unit, const State& state) const {
    const Index at = (direction * p.batch() + index) * p.units() + unit;
    p.last_hidden[at] = narrow<Element>(state.hidden);
    if constexpr (config.gates == 4) p.last_memory[at] = narrow<Element>(state.memory);
  }
};
