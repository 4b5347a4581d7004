#pragma once

#include "graph/ops/reductions.hpp"

// Ops whose elements depend on one another's order. Importers build much from few: NonZero is a running sum and a
// scatter, and Unique is a sort and then a NonZero.
namespace ingot {

/// What an update does to the element that it lands on.
enum class Update : uint8_t { replace, add, mul, min, max };
std::span<const std::string_view> names_of(Update);

namespace ops {

/// Inputs: data[N, rest...], i64 indices[K] and updates[K, rest...]. The result is the data after update k has landed
/// on row indices[k], for each k in order. An index outside [0, N) is skipped.
struct Scatter {
  static constexpr std::string_view name = "scatter";
  static constexpr Role role = Role::kernel;
  Update update = Update::replace;

  Fields fields() { return {{1, "update", EnumField(update)}}; }
  Types infer(const Operands& in) const;
};

/// Along the last axis, element i is the sum or the product of elements 0 to i. Narrow floats are summed in f32.
struct Scan {
  static constexpr std::string_view name = "accumulate";
  static constexpr Role role = Role::kernel;
  Reduction reduction = Reduction::sum;

  Fields fields() { return {{1, "reduction", EnumField(reduction)}}; }
  Types infer(const Operands& in) const;
};

/// Along the last axis, the i64 positions of the first `count` elements in sorted order. Equal elements keep their
/// order, and NaN is larger than any number.
struct Sort {
  static constexpr std::string_view name = "sort";
  static constexpr Role role = Role::kernel;
  Dim count;
  bool descending = false;

  Fields fields() { return {{1, "count", &count}, {2, "descending", &descending}}; }
  Types infer(const Operands& in) const;
};

/// Greedy non-maximum suppression. Inputs: f32 boxes[groups, N, 4], best first, each as its low corner and then its
/// high one; i64 labels[groups, N]; and an f32 scalar. The result is boolean[groups, N]: a box is kept unless its label
/// is negative, or its intersection over union with an earlier kept box of its group and label exceeds the scalar.
struct NonMaxSuppression {
  static constexpr std::string_view name = "suppress";
  static constexpr Role role = Role::kernel;
  /// If it is positive, the readers ignore what follows this many kept boxes of a group, so a kernel may stop there.
  int64_t most_wanted = 0;

  Fields fields() { return {{1, "most_wanted", &most_wanted}}; }
  Types infer(const Operands& in) const;
};

/// The same bits as another element type of the same width.
struct Reinterpret {
  static constexpr std::string_view name = "reinterpret";
  static constexpr Role role = Role::kernel;
  DType to = DType::f32;

  Fields fields() { return {{1, "to", EnumField(to)}}; }
  Types infer(const Operands& in) const;
};

}  // namespace ops
}  // namespace ingot
