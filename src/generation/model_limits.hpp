#pragma once

#include <set>

#include "generation/ports.hpp"

namespace ingot::generation {

/// What a model can take, and what a token costs.
struct ModelLimits {
  /// The tokens that it knows.
  int64_t vocabulary = 0;
  /// The most tokens that it can read in one sequence.
  int64_t context = 0;
  /// The lengths at which one of its conditions switches. LongRoPE then takes another rotary table, so the keys in the
  /// cache no longer suit the queries.
  std::set<int64_t> switch_lengths;
  /// The bytes of weights that it reads for one token.
  int64_t weight_bytes = 0;

  explicit ModelLimits(const Graph& graph);
};

/// How a condition depends on a sequence's length.
struct Switch {
  /// The least length at which it has its later value.
  int64_t length = 0;
  bool later_value = false;
};

/// Nothing if the condition depends on data, or is the same for a short sequence and for a full context.
std::optional<Switch> switch_of(Value condition, const Ports& ports, int64_t context);

}  // namespace ingot::generation
