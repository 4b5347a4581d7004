#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace ingot {

/// A chain of reshapes and transposes in its shortest form: reshape(transpose(reshape(base, inner), order), shape).
struct Shuffle {
  Value base;
  Shape inner;
  /// For each axis of the result, the axes of `inner` that it merges: at least one. Together they are the order.
  std::vector<Ints> sources;
  /// How many transposes the chain had.
  int transposes = 0;

  Ints order() const;
  /// Whether no element moves.
  bool is_reshape() const;
  /// Whether the last reshape is not needed.
  bool is_plain() const { return inner.size() == sources.size(); }

  /// `base`, in the shape `inner`.
  Value start() const;
  /// Rearranges `x` as the chain rearranges `start()`, and gives it this shape.
  Value finish(Value x, const Shape& shape) const;
};

/// The chain that ends at `value`. Nothing if it has no transpose, or regroups axes in a way that splits none evenly.
std::optional<Shuffle> shuffle_of(Value value);

/// The order that undoes `order`.
Ints inverse(const Ints& order);

}  // namespace ingot
