#pragma once

#include <numbers>

#include "onnx/call.hpp"

namespace ingot::onnx {

inline constexpr double full_turn = 2 * std::numbers::pi;

/// The first `bins` terms of the transform of period `length` of x[..., samples, 1 or 2], as [..., bins, 2]. There are
/// at most `length` samples and bins, and the inverse is not scaled.
Value fourier_sums(Call& in, Value x, const Dim& length, const Dim& bins, bool inverse);

}  // namespace ingot::onnx
