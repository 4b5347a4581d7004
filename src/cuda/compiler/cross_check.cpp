#include "cuda/compiler/cross_check.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/hash.hpp"
#include "cuda/tactics/attention.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

/// Weights shrink with the square root of K, as trained ones do. Larger ones would saturate what follows a product,
/// and make a recurrence magnify its rounding errors.
double magnitude_of(const Task& task, size_t input, const Bindings& sizes) {
  const Node* anchor = anchor_of(*task.op.as<ops::Fused>()->body);
  const Type& type = task.inputs[input];
  const bool is_weight = task.fixed[input] || (anchor != nullptr && anchor->op.as<ops::Recurrent>());
  if (!is_weight || type.shape.size() < 2 || is_quantized(type.dtype)) return 1;
  const auto k = static_cast<uint64_t>(type.shape.back().evaluate(sizes));
  return std::ldexp(1, -static_cast<int>(std::bit_width(k) + 1) / 2);
}

double mean_magnitude(const Tensor& tensor) {
  double sum = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) sum += std::isfinite(tensor.number(i)) ? std::abs(tensor.number(i)) : 0;
  return sum / static_cast<double>(tensor.count());
}

}  // namespace

std::optional<Tensor> typical_pattern(const Task& task, size_t input, const Bindings& sizes) {
  const Graph& body = *task.op.as<ops::Fused>()->body;
  const Node* anchor = anchor_of(body);
  const auto* attention = anchor != nullptr ? anchor->op.as<ops::Attention>() : nullptr;
  if (attention == nullptr || !attention->has_key_ranges || behind_views(anchor->inputs.back()) != body.inputs()[input])
    return std::nullopt;
  const int64_t rows = std::max<int64_t>(anchor->inputs[4].size(2).evaluate(sizes), 1);
  const int64_t keys = anchor->inputs[1].size(1).evaluate(sizes);
  const int64_t length = has_range_for_each_query(*anchor) ? std::min(keys, typical_key_range) : keys;
  const Tensor ranges(DType::i32, {rows, 2});
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = std::clamp<int64_t>(row - length / 2, 0, keys - length);
    ranges.set_integer(2 * row, first);
    ranges.set_integer(2 * row + 1, first + length);
  }
  return ranges;
}

Tensor cross_check_pattern(const Task& task, size_t input, const Bindings& sizes) {
  if (const std::optional<Tensor> typical = typical_pattern(task, input, sizes)) return *typical;
  // With a prime length, no two tiles get the same elements.
  constexpr int64_t length = 8191;
  constexpr double floats[] = {-1, -0.5, 0.5, 1};
  const DType dtype = task.inputs[input].dtype;
  const double magnitude = magnitude_of(task, input, sizes);
  const Tensor pattern(dtype, {length});
  for (int64_t i = 0; i < length; ++i) {
    const uint64_t noise = hash_combine(hash_combine(1, input), i) >> 8;
    if (is_float(dtype)) {
      pattern.set_number(i, floats[noise % 4] * magnitude);
    } else {
      // Wider integers may be indices or lengths.
      pattern.set_integer(i, static_cast<int64_t>(noise % 5) - (dtype == DType::i8 ? 2 : 0));
    }
  }
  return pattern;
}

std::vector<ElementRange> cross_check_ranges(int64_t count) {
  constexpr int64_t pieces = 32;
  constexpr int64_t piece = 8192;
  if (count <= pieces * piece) return {{0, count}};
  std::vector<ElementRange> ranges;
  for (int64_t i = 0; i < pieces; ++i) ranges.push_back({(count - piece) * i / (pieces - 1), piece});
  return ranges;
}

bool results_agree(const Tensor& a, const Tensor& b) {
  if (std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0) return true;
  const DType dtype = a.dtype();
  // This allows a few roundings to BF16, or one step of FP8.
  const double share = !is_float(dtype) ? 0 : is_quantized(dtype) ? 1.0 / 4 : 1.0 / 32;
  const double slack = is_float(dtype)       ? share * std::min(mean_magnitude(a), mean_magnitude(b))
                       : is_quantized(dtype) ? 1
                                             : 0;
  int64_t different = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const double x = a.number(i);
    const double y = b.number(i);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (!(std::abs(x - y) <= slack + share * std::min(std::abs(x), std::abs(y)))) ++different;
  }
  // An epilogue that compares, rounds or divides may make much of a small difference, but only in a rare element.
  return different <= a.count() / 1000;
}

}  // namespace ingot::cuda
