#pragma once

#include "cpu/simd/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// One vector of a step's units.
struct Units {
  const CellStep& step;
  int64_t first;

  HWY_INLINE Vector read(const float* from, int gate = 0) const {
    return load(from + gate * step.units + first, step.units - first);
  }
  HWY_INLINE Vector gate(int index) const { return read(step.from_input, index) + read(step.from_state, index); }
  HWY_INLINE void write(Vector value, float* to) const { store(value, to + first, step.units - first); }
};

inline void plain_cell(const CellStep& step) {
  for (Units units{step, 0}; units.first < step.units; units.first += lanes) {
    units.write(tanh(units.gate(0)), step.h);
  }
}

inline void gru_cell(const CellStep& step) {
  for (Units units{step, 0}; units.first < step.units; units.first += lanes) {
    const Vector update = sigmoid(units.gate(0));
    const Vector reset = sigmoid(units.gate(1));
    const Vector fresh = tanh(hn::MulAdd(reset, units.read(step.from_state, 2), units.read(step.from_input, 2)));
    units.write(hn::MulAdd(update, units.read(step.h) - fresh, fresh), step.h);
  }
}

inline void lstm_cell(const CellStep& step) {
  for (Units units{step, 0}; units.first < step.units; units.first += lanes) {
    const Vector admitted = sigmoid(units.gate(0)) * tanh(units.gate(3));
    const Vector c = hn::MulAdd(sigmoid(units.gate(2)), units.read(step.c), admitted);
    units.write(c, step.c);
    units.write(sigmoid(units.gate(1)) * tanh(c), step.h);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
