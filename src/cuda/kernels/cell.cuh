// One unit of a recurrent layer, and the order in which a sequence is walked.
#pragma once
#include "functions.cuh"

/// `gates` tells the cells apart: 1 is plain, 3 a GRU and 4 an LSTM.
template <typename T>
struct Unit {
  T hidden;
  T memory;

  /// From the products of the input and of the last state with their weights.
  INLINE void step(const T (&input)[gates], const T (&recurrent)[gates]) {
    const auto tanh = [](T x) { return Math<Element>::tanh(x); };
    const auto gate = [&](int index) { return T(0.5) * tanh(T(0.5) * (input[index] + recurrent[index])) + T(0.5); };
    if constexpr (gates == 1) {
      hidden = tanh(input[0] + recurrent[0]);
    } else if constexpr (gates == 3) {
      const T fresh = tanh(input[gates - 1] + gate(1) * recurrent[gates - 1]);
      hidden = fresh + gate(0) * (hidden - fresh);
    } else {
      memory = gate(2) * memory + gate(0) * tanh(input[gates - 1] + recurrent[gates - 1]);
      hidden = gate(1) * tanh(memory);
    }
  }
};

template <typename Problem>
struct Sequence {
  Index index;
  Index direction;
  Index length;

  INLINE Sequence() = default;
  INLINE Sequence(const Problem& p, Index sequence, Index which_direction)
      : index(sequence), direction(which_direction) {
    length = p.steps();
    if constexpr (has_lengths) {
      const i64 given = p.length(index)[0];
      length = given < 0 ? 0 : lesser<i64>(given, length);
    }
  }

  /// Going backward starts at the sequence's own end. The steps past that end come last, either way.
  INLINE Index time(Index step) const {
    return (backward || direction == 1) && step < length ? length - 1 - step : step;
  }

  INLINE Unit<Wide<Element>> first_state(const Problem& p, Index unit) const {
    Unit<Wide<Element>> state = {p.first_hidden(direction, index, unit)[0]};
    if constexpr (gates == 4) state.memory = p.first_memory(direction, index, unit)[0];
    return state;
  }

  INLINE Element* result(const Problem& p, Index step, Index unit) const {
    return p.output + ((index * p.steps() + time(step)) * directions + direction) * p.units() + unit;
  }

  INLINE void write_last_state(const Problem& p, Index unit, const Unit<Wide<Element>>& state) const {
    const Index place = (direction * p.batch() + index) * p.units() + unit;
    p.last_hidden[place] = narrow<Element>(state.hidden);
    if constexpr (gates == 4) p.last_memory[place] = narrow<Element>(state.memory);
  }
};
