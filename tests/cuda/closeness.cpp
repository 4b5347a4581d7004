#include "cuda/closeness.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "cuda/kernel_cases.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

bool are_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

testing::AssertionResult differs_at(int64_t i, const Tensor& got, const Tensor& want) {
  return testing::AssertionFailure() << text("element {} of {} is {}, not {}", i, want.type(), got.number(i),
                                             want.number(i));
}

/// A real value near the middle of two steps may round to either. So a few elements may be one step off, but about as
/// many of them upward as downward.
testing::AssertionResult is_close_in_steps(const Tensor& got, const Tensor& want) {
  // Sums of FP8 products keep only about 14 bits on an H100, so more of those land on the other side.
  const double most_off = is_float(want.dtype()) ? 0.1 : 0.02;
  const double most_bias = most_off / 4;
  double off = 0;
  double bias = 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    if (are_same(got.number(i), want.number(i))) continue;
    const double difference = got.number(i) - want.number(i);
    // Near zero, FP8 is finer than the errors of the sums that lead to it.
    const double step = is_float(want.dtype()) ? std::max(std::abs(want.number(i)) / 8, 0.125) : 1;
    if (!(std::abs(difference) <= step)) return differs_at(i, got, want);
    off += 1.0 / static_cast<double>(want.count());
    bias += std::copysign(1.0, difference) / static_cast<double>(want.count());
  }
  if (off <= most_off && std::abs(bias) <= most_bias) return testing::AssertionSuccess();
  return testing::AssertionFailure() << text("{:.1f}% of {} are a step off, with a mean error of {:.4f} steps",
                                             100 * off, want.type(), bias);
}

}  // namespace

Tensor random_tensor(const Type& type, std::mt19937& random) {
  const Tensor tensor(type.dtype, evaluate(type.shape, case_sizes()));
  // Weights this small keep a recurrence from magnifying its rounding errors.
  const double scale = tensor.shape().size() == 3 && tensor.count() > 100'000 ? 0.05 : 0.4;
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set_number(i, type.dtype == DType::u8 ? (uniform(random) + 1) * 127
                                                 : uniform(random) * (is_float(type.dtype) ? scale : 12));
  return tensor;
}

double tolerance_for(const Graph& graph, bool allows_tf32) {
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(graph.nodes(), [&](const Node& node) { return node.types[0].dtype == dtype; });
  };
  return has(DType::bf16) ? 3.2e-2 : has(DType::f16) || has(DType::f8e4m3) || allows_tf32 ? 4e-3 : 1e-5;
}

testing::AssertionResult is_close(const Tensor& got, const Tensor& want, double tolerance) {
  if (is_quantized(want.dtype())) return is_close_in_steps(got, want);
  // A few sums may all be small by cancellation, so short rows are taken together.
  constexpr int64_t shortest_row = 32;
  const int64_t row = std::max(want.shape().empty() ? 1 : want.shape().back(), shortest_row);
  for (int64_t first = 0; first < want.count(); first += row) {
    const int64_t end = std::min(first + row, want.count());
    double largest = 0;
    for (int64_t i = std::max<int64_t>(end - row, 0); i < end && is_float(want.dtype()); ++i) {
      if (std::isfinite(want.number(i))) largest = std::max(largest, std::abs(want.number(i)));
    }
    for (int64_t i = first; i < end; ++i) {
      if (!are_same(got.number(i), want.number(i)) &&
          !(std::abs(got.number(i) - want.number(i)) <= tolerance * largest))
        return differs_at(i, got, want);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace ingot::cuda
