#pragma once

#include <optional>
#include <vector>

#include "graph/build.hpp"
#include "passes/driver/rewrite.hpp"

namespace ingot {

/// A value that is some views of `(quantized - zero) * scale`.
class Dequantized {
 public:
  /// Nothing unless `value` has that form. Either step may be missing.
  static std::optional<Dequantized> of(Value value, const Uses& uses);

  /// Seen through the same views.
  Value quantized() const;
  DType dtype() const { return bytes_.dtype(); }
  bool has_zero() const { return static_cast<bool>(zero_); }

  struct Parameters {
    Value scale;
    /// Null for 0.
    Value zero;
  };
  /// As f32 scalars, if all elements share them.
  std::optional<Parameters> per_tensor() const { return along(-1); }
  /// Each as an f32 scalar or vector, if they vary along no other axis of the value.
  std::optional<Parameters> along(int axis) const;

 private:
  Value parameter_along(Value parameter, int axis) const;

  Value bytes_;
  Value scale_;
  Value zero_;
  /// The last comes first.
  std::vector<const Op*> views_;
};

/// The number in every element of a value that follows from constants.
std::optional<double> fixed_number(Value value, const Uses& uses);

}  // namespace ingot
