#pragma once

#include "graph/op.hpp"

namespace ingot {

/// Of no elements: 0, NaN, 1, the largest value and the smallest. NaN wins in min and max.
enum class Reduction : uint8_t { sum, mean, product, min, max };
std::span<const std::string_view> names_of(Reduction);

// Ops over whole axes, listed in rising order. Narrow floats are summed in f32.
namespace ops {

inline constexpr Traits reduction_traits = {.takes_epilogue = true, .takes_any_float = true};

/// The axes stay, with size 1.
struct Reduce {
  static constexpr std::string_view name = "reduce";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = reduction_traits;
  Reduction reduction = Reduction::sum;
  Ints axes;

  Fields fields() { return {{1, "reduction", EnumField(reduction)}, {2, "axes", &axes}}; }
  Types infer(const Operands& in) const;
  Ints reduced_axes() const { return axes; }
};

/// The i64 position of the largest or smallest element: the first of equals, or the last. The axis stays, with size 1.
struct ArgReduce {
  static constexpr std::string_view name = "arg_reduce";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = reduction_traits;
  int64_t axis = 0;
  bool largest = true;
  bool last = false;

  Fields fields() { return {{1, "axis", &axis}, {2, "largest", &largest}, {3, "last", &last}}; }
  Types infer(const Operands& in) const;
  Ints reduced_axes() const { return {axis}; }
};

struct Softmax {
  static constexpr std::string_view name = "softmax";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = reduction_traits;
  int64_t axis = 0;
  bool log = false;

  Fields fields() { return {{1, "axis", &axis}, {2, "log", &log}}; }
  Types infer(const Operands& in) const;
  Ints reduced_axes() const { return {axis}; }
};

/// y / sqrt(mean(y * y) + epsilon), where y is x - mean(x) if centered, else x. Gain and shift are ordinary arithmetic.
struct Normalize {
  static constexpr std::string_view name = "normalize";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = reduction_traits;
  Ints axes;
  double epsilon = 0;
  bool centered = true;

  Fields fields() { return {{1, "axes", &axes}, {2, "epsilon", &epsilon}, {3, "centered", &centered}}; }
  Types infer(const Operands& in) const;
  Ints reduced_axes() const { return axes; }
};

}  // namespace ops
}  // namespace ingot
