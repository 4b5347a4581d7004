#pragma once

#include "generation/ports.hpp"

namespace ingot::generation {

/// A run of one sequence, with no padding, in which only its length is known. That is enough to evaluate a decoder's
/// masks and positions, however the exporter spells them.
struct Probe {
  const Ports* ports = nullptr;
  int64_t earlier = 0;
  int64_t fresh = 1;

  /// A cache of fixed length has some places to spare.
  int64_t room() const { return earlier + fresh + 2; }
  Bindings sizes() const { return ports->sizes_for(earlier, fresh, room()); }

  /// Throws if a value depends on data, or is very large.
  std::vector<Tensor> evaluate(const Values& values) const;
  Tensor evaluate(Value value) const { return evaluate(Values{value})[0]; }
};

}  // namespace ingot::generation
