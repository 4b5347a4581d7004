#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "cuda/kernel_cases.hpp"
#include "graph/build.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cuda {

/// Collects cases. Each takes the nodes that were added since the one before.
class Cases {
 public:
  const Dim batch = Dim::symbol("batch");
  const Dim length = Dim::symbol("length");

  Graph& graph() { return *graph_; }
  Value input(DType dtype, const Shape& shape) { return graph_->add_input("", {dtype, shape}); }

  void add(const std::string& name, const Values& results, bool allows_tf32 = false) {
    for (const Value result : results) graph_->add_output("", result);
    cases_.push_back({name, std::exchange(graph_, std::make_shared<Graph>()), allows_tf32});
  }

  Value linear(Value x, int64_t columns) {
    return add_op(ops::MatMul{}, {x, input(x.dtype(), {columns, x.size(-1)}), input(DType::f32, {columns})});
  }

  Value conv(Value x, int64_t filters, const Window& window, int64_t groups = 1, bool transposed = false) {
    Shape weights = to_shape(window.taps);
    weights.insert(weights.begin(), filters);
    weights.push_back(floor_div(x.size(-1), groups));
    return add_op(ops::Conv{window, groups, transposed}, {x, input(x.dtype(), weights), input(DType::f32, {filters})});
  }

  /// A constant, for the rules that rearrange only those.
  Value weights(const Ints& shape) {
    const Tensor values(DType::f16, shape);
    for (int64_t i = 0; i < values.count(); ++i) values.set_number(i, static_cast<double>(i * 37 % 101 - 50) / 400);
    return constant(*graph_, values);
  }

  /// With a window it is a convolution. The scale brings sums of small numbers to a few dozen.
  Value on_quantized(Value x, int64_t columns, const std::optional<Window>& window = {}, int64_t groups = 1) {
    Shape shape = window ? to_shape(window->taps) : Shape();
    shape.insert(shape.begin(), columns);
    shape.push_back(floor_div(x.size(-1), groups));
    const int64_t depth = product(shape).constant() / columns;
    const Value scale = input(DType::f32, {columns}) * ((is_float(x.dtype())      ? 2000
                                                         : x.dtype() == DType::u8 ? 0.3
                                                                                  : 4) /
                                                        std::sqrt(depth));
    const Value weights = input(is_float(x.dtype()) ? x.dtype() : DType::i8, shape);
    return add_op(window ? Op(ops::Conv{*window, groups}) : ops::MatMul{},
                  {x, weights, input(DType::f32, {columns}), scale});
  }

  Value plus_residual(Value x) { return maximum(x + input(x.dtype(), x.shape()), 0.0); }

  std::vector<KernelCase> finish() { return std::move(cases_); }

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::vector<KernelCase> cases_;
};

inline Window window_over(Value x, int64_t taps, int64_t stride, int64_t pad, int64_t dilation = 1) {
  const size_t axes = x.rank() - 2;
  Window window = {Ints(axes, taps), Ints(axes, stride), Ints(axes, dilation), Shape(axes, pad), {}};
  for (size_t axis = 1; axis <= axes; ++axis) {
    window.output.push_back(floor_div(x.shape()[axis] + 2 * pad - (taps - 1) * dilation - 1, stride) + 1);
  }
  return window;
}

void add_matrix_cases(Cases& cases);
void add_decoding_cases(Cases& cases);

}  // namespace ingot::cuda
