#pragma once

#include "passes/fusion/fusion.hpp"

namespace ingot {

/// Which elements of a value a thread wants for the neighbouring results that it computes together.
enum class Lanes : uint8_t { adjacent, shared, scattered };

/// A kernel's wish for the elements of a value.
struct Demand {
  int group = 0;
  /// Two demands of one group with the same path ask for the same element at the same time.
  uint64_t path = 0;
  /// About how often each element is asked for.
  double repeats = 1;
  /// About what part of the elements is asked for.
  double share = 1;
  Lanes lanes = Lanes::adjacent;
  bool is_in_inner_loop = false;
};

/// The demand of an anchor for an operand that it computes.
Demand demand_of(const Node& anchor, size_t operand, int group, Access access);

/// What a demand for the result of an injective node asks of one of its operands.
Demand passed_on(Demand demand, const Node& reader, size_t operand, int vector_width);

/// The number of elements, with a typical value for each size that is neither constant nor in the hint.
double likely_count(Value value, const Bindings& hint = {});

}  // namespace ingot
