#include "cuda/kernel_cases.hpp"

#include <cmath>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "graph/build.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

using enum DType;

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
    return add_op(ops::MatMul{}, {x, input(x.dtype(), {columns, x.size(-1)}), input(f32, {columns})});
  }

  Value conv(Value x, int64_t filters, const Window& window, int64_t groups = 1, bool transposed = false) {
    Shape weights = to_shape(window.taps);
    weights.insert(weights.begin(), filters);
    weights.push_back(floor_div(x.size(-1), groups));
    return add_op(ops::Conv{window, groups, transposed}, {x, input(x.dtype(), weights), input(f32, {filters})});
  }

  /// A constant, for the rules that rearrange only those.
  Value weights(const Ints& shape) {
    const Tensor values(f16, shape);
    for (int64_t i = 0; i < values.count(); ++i) values.set_number(i, static_cast<double>(i * 37 % 101 - 50) / 400);
    return constant(*graph_, values);
  }

  /// With a window it is a convolution. The scale brings sums of small numbers to a few dozen.
  Value on_quantized(Value x, int64_t columns, const std::optional<Window>& window = {}, int64_t groups = 1) {
    Shape shape = window ? to_shape(window->taps) : Shape();
    shape.insert(shape.begin(), columns);
    shape.push_back(floor_div(x.size(-1), groups));
    const int64_t depth = product(shape).constant() / columns;
    const Value scale = input(f32, {columns}) * ((is_float(x.dtype()) ? 2000
                                                  : x.dtype() == u8   ? 0.3
                                                                      : 4) /
                                                 std::sqrt(depth));
    const Value weights = input(is_float(x.dtype()) ? x.dtype() : i8, shape);
    return add_op(window ? Op(ops::Conv{*window, groups}) : ops::MatMul{}, {x, weights, input(f32, {columns}), scale});
  }

  Value plus_residual(Value x) { return maximum(x + input(x.dtype(), x.shape()), 0.0); }

  std::vector<KernelCase> finish() { return std::move(cases_); }

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::vector<KernelCase> cases_;
};

Window window_over(Value x, int64_t taps, int64_t stride, int64_t pad, int64_t dilation = 1) {
  const size_t axes = x.rank() - 2;
  Window window = {Ints(axes, taps), Ints(axes, stride), Ints(axes, dilation), Shape(axes, pad), {}};
  for (size_t axis = 1; axis <= axes; ++axis) {
    window.output.push_back(floor_div(x.shape()[axis] + 2 * pad - (taps - 1) * dilation - 1, stride) + 1);
  }
  return window;
}

void add_products(Cases& c) {
  c.add("matmul with residual", {c.plus_residual(c.linear(c.input(f16, {c.batch, 431, 200}), 264))});
  c.add("f32 matmul", {c.plus_residual(c.linear(c.input(f32, {c.length, 1096}), 96))});
  c.add("matmul with gelu", {apply(Function::gelu, {c.linear(c.input(f16, {c.length, 1096}), 96)})});
  const Value gated = c.linear(c.input(f16, {c.length, 200}), 96) * 8.0;
  c.add("matmul with silu", {sigmoid(gated) * gated});
  const Value both = c.linear(c.input(f16, {c.batch, 19, 72}), 96);
  c.add("large gated matmul", {slice(both, 2, 0, 48) * apply(Function::gelu, {slice(both, 2, 48, 48)})});
  c.add("matmul to odd f32", {cast(c.linear(c.input(f16, {c.batch, 64}), 37) * c.input(f16, {37}), f32)});
  c.add("matmul of odd depth", {c.linear(c.input(f16, {c.length, 45}), 50)});
  c.add("matmul of a slice", {c.linear(slice(c.input(f16, {300, 96}), 1, 32, 24), 144)});
  c.add("matmul of parts",
        {c.linear(concat({c.input(f16, {c.length, 200}), c.input(f16, {c.length, 8}), c.input(f16, {c.length, 64})}, 1),
                  48)});
  for (const DType dtype : {f16, f32, i32}) {
    const Value b = move_axis(c.input(dtype, {1, 35, 4, 40}), 1, 2);
    c.add(text("batched matmul {}", dtype), {add_op(ops::MatMul{}, {c.input(dtype, {c.batch, 4, 70, 40}), b})});
  }
}

void add_convolutions(Cases& c) {
  const auto add = [&](const std::string& name, DType dtype, const Shape& image, int64_t filters, const Ints& window,
                       int64_t groups = 1) {
    const Value x = c.input(dtype, image);
    c.add(name,
          {c.plus_residual(c.conv(x, filters, window_over(x, window[0], window[1], window[2], window[3]), groups))});
  };
  add("conv 3x3", f16, {c.batch, 17, 19, 72}, 136, {3, 1, 1, 1});
  add("conv dilated", f16, {c.batch, c.length, 21, 32}, 64, {3, 1, 2, 2});
  add("conv strided and dilated", f16, {c.batch, c.length, 12, 32}, 32, {3, 2, 2, 2});
  add("conv 1x1 strided", f16, {c.batch, 14, 14, 128}, 64, {1, 2, 0, 1});
  add("conv 1-D", f16, {c.batch, c.length, 16}, 24, {5, 1, 2, 1});
  add("conv 3-D", f16, {c.batch, 5, 6, 7, 40}, 16, {3, 1, 1, 1});
  add("conv stem", f16, {c.batch, 37, 40, 3}, 64, {7, 2, 3, 1});
  add("conv grouped", f16, {c.batch, 9, 9, 48}, 36, {3, 1, 1, 1}, 3);
  add("conv f32", f32, {c.batch, 9, 11, 6}, 21, {3, 2, 1, 1});
  add("depthwise 3x3", f16, {c.batch, 15, 13, 24}, 24, {3, 1, 1, 1}, 24);
  add("depthwise 5x5 strided", f32, {c.batch, c.length, 9, 6}, 6, {5, 2, 2, 1}, 6);
  add("depthwise dilated", f16, {c.batch, 9, 13, 8}, 8, {3, 1, 2, 2}, 8);
  add("depthwise 1-D", f16, {c.batch, c.length, 8}, 8, {5, 1, 2, 1}, 8);
  add("depthwise 3-D", f32, {c.batch, 4, 5, 6, 4}, 4, {3, 2, 1, 1}, 4);

  add("conv in narrow groups", f16, {c.batch, 9, 9, 96}, 96, {3, 1, 1, 1}, 24);

  for (const DType dtype : {f16, f32}) {
    const Value parts =
        concat({c.input(dtype, {c.batch, 9, 10, 72}), slice(c.input(dtype, {c.batch, 9, 10, 48}), 3, 16, 24)}, 3);
    c.add(text("conv of parts {}", dtype), {c.conv(parts, 40, window_over(parts, 3, 1, 1))});
  }
  const Value inner = c.input(f16, {c.batch, 8, 7, 80});
  const Value outer = c.input(f16, {c.batch, 15, 14, 136});
  c.add("conv with a shortcut",
        {add_op(ops::Conv{window_over(inner, 1, 1, 0)}, {inner, c.weights({72, 1, 1, 80}), c.input(f32, {72})}) +
         add_op(ops::Conv{window_over(outer, 1, 2, 0)}, {outer, c.weights({72, 1, 1, 136})})});

  const Value scaled = c.input(f16, {c.batch, 13, 11, 16});
  c.add("conv scaled by pixel", {c.conv(scaled, 32, window_over(scaled, 3, 1, 0)) * c.input(f16, {c.batch, 11, 9, 1})});

  const Window growing = {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {14, 12}};
  c.add("conv transposed", {c.conv(c.input(f16, {c.batch, 7, 6, 16}), 24, growing, 1, true)});
  c.add("conv transposed in groups", {c.conv(c.input(f16, {c.batch, 7, 6, 16}), 24, growing, 2, true)});
  const Window spreading = {{3, 3}, {2, 2}, {2, 2}, {1, 1}, {15, 13}};
  c.add("conv transposed and dilated", {c.conv(c.input(f16, {c.batch, 7, 6, 16}), 24, spreading, 1, true)});
  c.add("depthwise transposed", {c.conv(c.input(f16, {c.batch, 7, 6, 16}), 16, growing, 16, true)});
  const Value x = c.input(f16, {c.batch, 15, 16, 8});
  c.add("max pool", {add_op(ops::Pool{window_over(x, 3, 2, 1), Reduction::max}, {x})});
}

void add_shared_windows(Cases& c) {
  const Value image = c.input(f16, {c.batch, 13, c.length, 32});
  c.add("large conv of few filters", {tanh(c.conv(image, 3, window_over(image, 3, 1, 1)))});
  const Value bytes = c.input(u8, {c.batch, 9, 30, 16});
  c.add("large byte conv of few filters", {c.on_quantized(bytes, 5, window_over(bytes, 5, 1, 0))});
  const Value sound = c.input(f16, {c.batch, 154, 32});
  c.add("large conv of long rows", {c.plus_residual(c.conv(sound, 32, window_over(sound, 7, 1, 3)))});

  for (const auto& [down, across, pad] : {std::tuple(2, 2, 1), {1, 3, 0}}) {
    Value x = c.input(f16, {c.batch, 5, c.length, 64});
    x = gather(x, iota(c.graph(), c.length * across) / across, 2);
    if (down > 1) x = gather(x, iota(c.graph(), int64_t{5} * down) / down, 1);
    c.add(text("conv of pixels repeated {}x{}", down, across),
          {add_op(ops::Conv{window_over(x, 3, 1, pad)}, {x, c.weights({16, 3, 3, 64}), c.input(f32, {16})})});
  }
}

void add_chains(Cases& c) {
  const Value image = cast(transpose(c.input(f32, {c.batch, 3, 61, c.length}), {0, 2, 3, 1}), f16);
  const Value stem = maximum(c.conv(image, 64, window_over(image, 7, 2, 3)), 0.0) - 1.0;
  c.add("chain of stem and pool", {add_op(ops::Pool{window_over(stem, 3, 2, 1), Reduction::max}, {stem})});
  const Value source = c.input(f16, {c.batch, 21, 18, 16});
  const Value halved = c.conv(source, 32, window_over(source, 2, 2, 1));
  c.add("chain with a stride", {c.conv(halved, 32, window_over(halved, 3, 1, 1), 32)});
  for (const auto& [taps, stride] : {std::pair(3, 1), {5, 2}}) {
    const Value x = c.input(f16, {c.batch, 19, 30, 24});
    const Value wide = sigmoid(c.conv(x, 136, window_over(x, 1, 1, 0)));
    c.add(text("chain with {} taps", taps),
          {c.plus_residual(c.conv(wide, 136, window_over(wide, taps, stride, taps / 2), 136))});
  }
}

void add_pairs(Cases& c) {
  const Value x = c.input(f16, {c.batch, 23, 21, 64});
  const Value wide = c.plus_residual(c.conv(x, 256, window_over(x, 1, 1, 0)));
  c.add("large pair of convolutions", {maximum(c.conv(wide, 128, window_over(wide, 1, 1, 0)), 0.0), wide});
  const Value hidden = c.linear(c.input(f16, {c.batch, 333, 136}), 128);
  c.add("large pair of products", {cast(c.plus_residual(c.linear(hidden, 48)), f32)});
}

void add_other_operands(Cases& c) {
  for (const auto& [name, dtype] : {std::pair("bf16", bf16), {"tf32", f32}}) {
    c.add(text("{} matmul", name), {c.plus_residual(c.linear(c.input(dtype, {c.batch, 150, 200}), 136))}, true);
    c.add(text("{} matmul of odd depth", name), {c.linear(c.input(dtype, {c.length, 45}), 50)}, true);
    const Value x = c.input(dtype, {c.batch, 17, 19, 24});
    c.add(text("{} conv", name), {c.conv(x, 72, window_over(x, 3, 1, 1))}, true);
  }
  const Value x = c.input(bf16, {c.batch, 12, 9, 16});
  const Value wide = c.conv(x, 48, window_over(x, 1, 1, 0));
  c.add("bf16 chain", {c.conv(wide, 48, window_over(wide, 3, 1, 1), 48)});
  for (const auto& [name, dtype, size] : {std::tuple("bf16", bf16, 64), {"tf32", f32, 64}, {"odd tf32", f32, 21}}) {
    const Value qkv = c.input(dtype, {c.batch, c.length, 3, size});
    c.add(text("{} attention", name),
          {add_op(ops::Attention{0.4}, {slice(qkv, 2, 0, 1), slice(qkv, 2, 1, 1), slice(qkv, 2, 2, 1)})}, true);
  }
}

void add_byte_products(Cases& c) {
  const auto as = [](DType dtype, Value x) { return Unrounded{x}.as(dtype); };
  for (const DType dtype : {u8, i8, f8e4m3}) {
    const Value x = c.input(dtype, {c.batch, 17, 19, 80});
    const Value y = c.on_quantized(x, 144, window_over(x, 3, 1, 1));
    c.add(text("byte conv {}", dtype), {as(dtype, y + cast(c.input(dtype, y.shape()), f32) * 0.5)});
    const Value z = cast(c.on_quantized(c.input(dtype, {c.batch, 431, 400}), 264), f16);
    c.add(text("byte matmul {} to f16", dtype), {c.plus_residual(z)});
  }
  c.add("byte matmul of odd sizes", {as(i8, c.on_quantized(c.input(u8, {c.length, 45}), 37))});
  c.add("byte matmul with a zero point",
        {Unrounded{c.on_quantized(c.input(i8, {c.length, 1024}), 256), scalar(c.graph(), u8, 7)}.as(u8)});
  c.add("byte matmul, deep in fp8", {c.on_quantized(c.input(f8e4m3, {c.length, 4688}), 96)});
  const Value gelu = apply(Function::gelu, {cast(c.on_quantized(c.input(f8e4m3, {c.batch, 200, 256}), 512), f16)});
  c.add("byte matmul with gelu", {as(f8e4m3, cast(gelu, f32) * 3.0)});

  const Value image = c.input(i8, {c.batch, 37, 40, 3});
  c.add("byte stem", {as(u8, c.on_quantized(image, 64, window_over(image, 7, 2, 3)))});
  const Value groups = c.input(f8e4m3, {c.batch, 9, 9, 128});
  c.add("byte conv in groups", {c.on_quantized(groups, 128, window_over(groups, 3, 2, 1), 16)});
  const Value parts = concat({c.input(u8, {c.batch, 9, 10, 64}), c.input(u8, {c.batch, 9, 10, 32})}, 3);
  c.add("byte conv of parts", {as(u8, c.on_quantized(parts, 48, window_over(parts, 1, 1, 0)))});
  const Value pooled = c.input(u8, {c.batch, 15, 16, 24});
  c.add("byte max pool", {add_op(ops::Pool{window_over(pooled, 3, 2, 1), Reduction::max}, {pooled})});

  const Value x = c.input(u8, {c.batch, 23, 21, 64});
  const Value wide =
      as(u8, c.on_quantized(x, 256, window_over(x, 1, 1, 0)) + cast(c.input(u8, {c.batch, 23, 21, 256}), f32));
  c.add("large pair of quantised GEMMs", {as(u8, c.on_quantized(wide, 64, window_over(x, 1, 1, 0))), wide});

  const Value normal = add_op(ops::Normalize{{2}, 1e-5}, {c.input(f16, {c.batch, 7, 776})}) * c.input(f16, {776});
  c.add("bytes beside a norm", {normal, as(f8e4m3, cast(normal, f32) * 50.0)});
  const Value qkv = c.input(f16, {c.batch, c.length, 6, 80});
  const Value heads = add_op(ops::Attention{0.4}, {slice(qkv, 2, 0, 2), slice(qkv, 2, 2, 2), slice(qkv, 2, 4, 2)});
  c.add("bytes from attention", {as(i8, cast(reshape(heads, {c.batch, c.length, 160}), f32) * 1000.0)});
  c.add("bytes by a plain cast", {cast(c.input(f32, {c.length, 40}) * 1200.0, f8e4m3)});
}

/// A rotary embedding of x[tokens, heads, size].
Value rotated(Cases& c, Value x, bool in_pairs) {
  const Dim half = floor_div(x.size(2), 2);
  const Value split =
      reshape(x, in_pairs ? Shape{x.size(0), x.size(1), half, 2} : Shape{x.size(0), x.size(1), 2, half});
  const int64_t axis = in_pairs ? 3 : 2;
  const Value turned = reshape(concat({-slice(split, axis, 1, 1), slice(split, axis, 0, 1)}, axis), x.shape());
  const Value straight = x * c.input(f16, {x.size(0), 1, x.size(2)});
  return straight + turned * c.input(f16, {x.size(0), 1, x.size(2)});
}

void add_rows(Cases& c) {
  const Value normal = add_op(ops::Normalize{{2}, 1e-5}, {c.input(f16, {c.batch, 7, 776})});
  c.add("layer norm", {normal * c.input(f16, {776}) + c.input(f16, {776})});
  c.add("instance norm", {add_op(ops::Normalize{{1, 2}, 1e-5}, {c.input(f32, {c.batch, 9, 11, 12})})});
  c.add("softmax", {add_op(ops::Softmax{1}, {c.input(f32, {5, c.length}) * 3.0})});
  c.add("mean of pixels", {reduce(Reduction::mean, c.input(f16, {c.batch, 7, 7, 72}), {1, 2})});
  c.add("long norm", {add_op(ops::Normalize{{1}, 1e-5}, {c.input(f16, {1, 7001, 8})})});
  const Value pixels = c.input(f16, {2, 1700, 1, 16});
  const Value groups = reshape(c.conv(pixels, 40, window_over(pixels, 1, 1, 0)), {2, 1700, 4, 10});
  c.add("group norm", {add_op(ops::Normalize{{1, 3}, 1e-5}, {groups}) * c.input(f16, {4, 10})});
  const Value skip = concat({c.input(f16, {c.batch, c.length, 3, 40}), c.input(f16, {c.batch, c.length, 3, 8})}, 3);
  const Value joined = add_op(ops::Normalize{{1, 3}, 1e-5}, {reshape(skip, {c.batch, c.length * 3, 8, 6})});
  c.add("group norm of parts", {joined * sigmoid(joined)});
  const Value place = reshape(iota(c.graph(), int64_t{2} * 9000 * 15), {2, 9000, 5, 3});
  const Value spoilt =
      select(equal(place, 77), HUGE_VAL, select(equal(place, 200'000), NAN, c.input(f32, place.shape())));
  c.add("group norm of special values", {add_op(ops::Normalize{{1, 3}, 1e-5}, {spoilt + 2.0})});
  for (const bool in_pairs : {true, false}) {
    const Value heads = add_op(ops::Normalize{{2}, 1e-5, false}, {c.input(f16, {c.length, 3, 32})});
    c.add(text("norm rotated in {}", in_pairs ? "pairs" : "halves"),
          {rotated(c, heads * c.input(f16, {32}), in_pairs)});
  }
  const Value tokens = add_op(ops::Normalize{{2}, 1e-5}, {c.input(f16, {c.batch, 7, 40})});
  c.add("norm with and without positions", {tokens, tokens + c.input(f16, {7, 40})});
  c.add("max of groups", {reduce(Reduction::max, c.input(f32, {c.length, 71, 5, 3}), {0, 1, 3})});
  c.add("long max", {reduce(Reduction::max, c.input(f32, {c.length, 700}) - 1.0, {0, 1})});
  c.add("integer max", {reduce(Reduction::max, c.input(i64, {6, c.batch, 50}), {0, 2})});
  c.add("arg min", {add_op(ops::ArgReduce{0, false, false}, {c.input(i32, {c.length, 12})})});
  c.add("product", {reduce(Reduction::product, c.input(f32, {c.length, 20}) + 1.0, {1})});
  c.add("min", {reduce(Reduction::min, c.input(f16, {c.length, 40}), {1})});
  c.add("log softmax", {add_op(ops::Softmax{0, true}, {c.input(f16, {c.length, 40})})});
  c.add("rms norm", {add_op(ops::Normalize{{1}, 1e-5, false}, {c.input(bf16, {c.batch, 96})})});
  c.add("arg max", {add_op(ops::ArgReduce{1, true, true}, {c.input(i32, {c.batch, 300})})});
}

void add_movement(Cases& c) {
  c.add("transpose", {cast(transpose(c.input(f32, {c.batch, 72, 9, 8}), {0, 2, 3, 1}), f16)});
  c.add("odd transpose", {transpose(c.input(f32, {c.length, 45}), {1, 0})});
  const Value joined = concat({c.input(f16, {c.batch, 5, 8}), slice(c.input(f16, {c.batch, 5, 20}), 2, 19, 5, -3)}, 2);
  c.add("concat and pad", {sigmoid(pad(joined, {0, 2, 1}, {0, -1, 2}, 1.5))});
  const Value rows = gather(c.input(f16, {c.batch, 16, 9, 11}), c.input(i64, {20}), 2);
  c.add("gather pixels", {gather(rows, c.input(i64, {22}), 3) * c.input(f16, {22})});
  c.add("rotation in pairs", {rotated(c, c.input(f16, {c.length, 3, 16}), true)});
  const Value centres = c.input(f32, {c.length, 2});
  c.add("interleaved corners", {concat({centres - 0.5, slice(c.input(f32, {c.length, 4}), 1, 3, 2, -2)}, 1)});
  for (const int64_t samples : {40, 30}) {
    const Value starts = reshape(slice(iota(c.graph(), 21), 0, 20, 6, -4), {6, 1});
    c.add(text("gather of frames from {}", samples),
          {gather(c.input(f16, {c.batch, samples}), starts + iota(c.graph(), 16), 1)});
  }
  c.add("gather of elements", {gather(c.input(f16, {9, 11}), c.input(i32, {c.batch, 16}), 1)});
  c.add("gather",
        {gather(c.input(f16, {11, 24}), c.input(i64, {c.batch, c.length}), 0) + c.input(f16, {c.length, 24})});
}

void add_ordering(Cases& c) {
  for (const Update update : {Update::replace, Update::add, Update::mul, Update::min, Update::max}) {
    c.add(text("scatter {}", names_of(update)[static_cast<size_t>(update)]),
          {add_op(ops::Scatter{update},
                  {c.input(f32, {9, 45}), c.input(i64, {c.length}), c.input(f32, {c.length, 45})})});
  }
  c.add("running product", {add_op(ops::Scan{Reduction::product}, {c.input(f32, {c.batch, 40}) + 1.0})});
  c.add("running sum", {add_op(ops::Scan{}, {c.input(i64, {c.batch, 1500})})});
  c.add("sorted long rows", {add_op(ops::Sort{5000, false}, {c.input(f32, {2, 5000})})});
  c.add("top of long rows", {add_op(ops::Sort{300, true}, {c.input(i32, {2, 8400}) * c.input(i32, {2, 8400})})});
  c.add("top five", {add_op(ops::Sort{5, true}, {c.input(i32, {c.batch, c.length})})});
  const Value low = c.input(f32, {2, c.length, 2});
  const Value labels = minimum(c.input(i64, {2, c.length}), 1.0);
  c.add("suppress", {add_op(ops::NonMaxSuppression{}, {concat({low, low + 0.5}, 2), labels, c.input(f32, {})})});
  c.add("reinterpret", {add_op(ops::Reinterpret{i32}, {c.input(f32, {c.length})})});
}

/// Samples each of three levels at two points for each query and head, and takes a weighted sum.
void add_deformable_attention(Cases& c) {
  const Value points = c.input(f32, {20, 2, 3, 2}) * 30.0;
  Values levels;
  for (const int64_t level : {0, 1, 2}) {
    const Value pixels = c.input(f16, {12 - level, 32});
    const Value place = reshape(slice(points, 2, level, 1), {20, 2, 2});
    const Value before = apply(Function::floor, {place});
    const auto tap = [&](Value at, Value weight) {
      const Value term = gather(pixels, cast(at, i64), 0) * reshape(cast(weight, f16), {20, 2, 2, 1});
      return select(reshape(less(at, 10.0), {20, 2, 2, 1}), term, 0.0);
    };
    const Value first = tap(before, 1.0 - (place - before));
    levels.push_back(first + tap(before + 1.0, place - before));
  }
  c.add("deformable attention", {reduce(Reduction::sum, concat(levels, 2) * c.input(f16, {20, 2, 6, 1}), {2})});
}

void add_computed_masks(Cases& c) {
  const Value x = c.input(f16, {c.batch, 84, 2, 64});
  const Value by_row = cast(c.input(f16, {c.batch, 2, 84, 6, 1}), f32);
  const Value by_column = cast(c.input(f16, {c.batch, 2, 84, 1, 14}), f32);
  c.add("attention with a bias by row and column",
        {add_op(ops::Attention{0.4}, {x, x, x, reshape((by_row + by_column) * 8.0, {c.batch, 2, 84, 84})})});

  const Value y = c.input(f16, {c.batch, 96, 2, 64});
  const Value padding = select(c.input(boolean, {c.batch, 1, 1, 96}), c.input(f32, {1, 2, 96, 96}), -1e30);
  c.add("large attention with a bias and padding", {add_op(ops::Attention{0.4}, {y, y, y, padding})});

  const Value z = c.input(f16, {1, 136, 2, 64});
  const Value offsets = reshape(iota(c.graph(), 130), {130, 1}) - iota(c.graph(), 136);
  const Value relative = cast(gather(c.weights({2, 300}), offsets, 1), f32) * 30.0;
  c.add("attention with a bias by distance",
        {add_op(ops::Attention{0.4}, {slice(z, 1, 0, 130), z, z, raise_rank(relative, 4)})});

  const Value q = c.input(f16, {2, 40, 2, 64});
  const Value positions = reshape(broadcast(c.weights({1, 2, 16, 64}), {2, 2, 16, 64}), {4, 16, 64});
  const Value products = add_op(ops::MatMul{}, {reshape(move_axis(q, 2, 1), {4, 40, 64}), positions});
  const Value distance = reshape(iota(c.graph(), 40), {40, 1}) - iota(c.graph(), 40);
  const Value places = reshape(iota(c.graph(), 160) * 16.0, {4, 40, 1}) + minimum(abs(distance), 15.0);
  const Value bias = gather(cast(reshape(products, {2560}), f32), places, 0) / 0.3;
  c.add("attention with a gathered bias", {add_op(ops::Attention{0.4}, {q, q, q, reshape(bias, {2, 2, 40, 40})})});
}

void add_sequences(Cases& c) {
  const Value qkv = c.input(f16, {c.batch, c.length, 6, 64});
  const Value mask = c.input(f32, {c.batch, 1, 1, c.length});
  c.add("masked attention",
        {add_op(ops::Attention{0.4}, {slice(qkv, 2, 0, 2), slice(qkv, 2, 2, 2), slice(qkv, 2, 4, 2), mask})});
  const Value x = c.input(f16, {c.batch, c.length, 2, 64});
  c.add("attention with replaced scores",
        {add_op(ops::Attention{.scale = 0.4, .safe_softmax = false},
                {x, x, x, c.input(f32, {c.batch, 1, 1, c.length}), c.input(boolean, {1, 1, c.length, c.length})})});
  c.add("causal attention",
        {add_op(ops::Attention{0.5, true},
                {c.input(f16, {1, 200, 4, 40}), c.input(f16, {1, 200, 2, 40}), c.input(f16, {1, 200, 2, 24})})});

  for (const bool causal : {false, true}) {
    const Value heads = c.input(f16, {c.batch, 400, 1, 32});
    c.add("attention to ranges of keys", {add_op(ops::Attention{.scale = 0.4, .causal = causal, .safe_softmax = causal},
                                                 {heads, heads, heads, c.input(f32, {c.batch, 1, 400, 400})})});
  }

  c.add("cross attention",
        {add_op(ops::Attention{0.3}, {c.input(f16, {c.batch, 130, 2, 128}), c.input(f16, {c.batch, 700, 2, 128}),
                                      c.input(f16, {c.batch, 700, 2, 80}), c.input(f32, {1, 2, 130, 700})})});

  const Value head = c.input(f16, {1, c.length, 3, 320});
  c.add("attention of a wide head",
        {add_op(ops::Attention{0.05}, {slice(head, 2, 0, 1), slice(head, 2, 1, 1), slice(head, 2, 2, 1)})});

  const auto add = [&](const std::string& name, DType dtype, const ops::Recurrent& op, int64_t units, bool lengths) {
    const int64_t sums = op.gates() * units;
    Values operands = {c.input(dtype, {11, 9, op.directions(), sums}), c.input(dtype, {op.directions(), sums, units}),
                       c.input(f32, {op.directions(), sums})};
    for (int state = 0; state < op.states(); ++state) operands.push_back(c.input(dtype, {op.directions(), 11, units}));
    if (lengths) operands.push_back(c.input(i32, {11}));
    c.add(name, operands[0].node->graph->add(op, operands).results(), name.starts_with("tf32"));
  };
  add("gru", f16, {Cell::gru, Direction::forward}, 64, false);
  add("bf16 gru", bf16, {Cell::gru, Direction::forward}, 64, false);
  add("lstm both ways", f16, {Cell::lstm, Direction::both}, 37, true);
  add("f32 gru", f32, {Cell::gru, Direction::both}, 100, true);
  add("wide lstm", f16, {Cell::lstm, Direction::forward}, 384, false);
  add("tf32 lstm", f32, {Cell::lstm, Direction::both}, 250, true);
  add("plain cell backward", f32, {Cell::plain, Direction::backward}, 20, true);
}

void add_decoding_products(Cases& c) {
  const auto weights = [&](Values inputs, Shape rows, const WeightFormat& format, bool has_zeros) {
    const Dim k = inputs[0].size(-1);
    rows.push_back(floor_div(k * format.bits(), 8));
    inputs.push_back(c.input(u8, rows));
    rows.back() = floor_div(k, format.block);
    for (int i = 0; i < (has_zeros ? 2 : 1); ++i) inputs.push_back(c.input(has_zeros ? f32 : inputs[0].dtype(), rows));
    return inputs;
  };
  const auto packed = [&](Value x, int64_t columns, const WeightFormat& format, bool has_zeros = false) {
    return add_op(ops::PackedMatMul{format}, weights({x}, {columns}, format, has_zeros));
  };
  const auto norm = [&](int64_t tokens, int64_t k, bool centered) {
    return add_op(ops::Normalize{{1}, 1e-5, centered}, {c.input(f16, {tokens, k})}) * c.input(f16, {k});
  };
  c.add("decoding with dense weights", {c.plus_residual(c.linear(c.input(f16, {c.batch, 1048}), 70))});
  c.add("decoding bf16 after a layer norm", {c.linear(cast(norm(2, 200, true), bf16), 40)});
  c.add("decoding int4 after an RMS norm", {packed(norm(1, 2080, false), 50, {Encoding::int4, 32})});
  const Value normalized = norm(2, 4096, false);
  const Value gate = packed(normalized, 300, {Encoding::int4, 128}, true);
  c.add("decoding int4 with a gate",
        {maximum(gate, 0.0) * 0.01 * packed(normalized, 300, {Encoding::int4, 128}, true)});
  const auto dense = [&, x = c.input(f16, {1, 520})] { return add_op(ops::MatMul{}, {x, c.input(f16, {100, 520})}); };
  const Value dense_gate = sigmoid(dense());
  c.add("decoding with a gate", {c.plus_residual(dense_gate * dense())});
  c.add("decoding four tokens of int4", {packed(c.input(f16, {4, 160}), 20, {Encoding::int4, 32})});
  c.add("decoding int4 with zeros", {c.plus_residual(packed(c.input(f16, {11, 192}), 40, {Encoding::int4, 64}, true))});
  c.add("decoding int8", {packed(c.input(f16, {c.batch, 144}), 40, {Encoding::int8, 144}, true)});
  c.add("decoding fp8", {packed(c.input(f16, {1, 128}), 40, {Encoding::fp8, 128})});
  c.add("decoding fp4", {packed(c.input(f16, {1, 128}), 40, {Encoding::fp4, 32})});
  c.add("decoding f32 with odd blocks", {packed(c.input(f32, {c.batch, 42}), 40, {Encoding::int4, 7})});
  c.add("decoding a batch of int8", {packed(c.input(f16, {c.length, 592}), 75, {Encoding::int8, 16})});
  c.add("decoding a batch of fp4", {packed(c.input(f16, {20, 1056}), 40, {Encoding::fp4, 32})});
  for (const auto& [tokens, rows] : {std::pair<Dim, int64_t>(2, 1), {2, 2}, {c.length, 1}, {200, 2}}) {
    const Values routed = {c.input(f16, {tokens, rows, 128}), c.input(i32, {tokens, 2})};
    c.add("decoding experts", {add_op(ops::GroupedMatMul{}, weights(routed, {5, 24}, {}, false))});
  }
  const Values routed = {c.input(f16, {2, 1, 128}), c.input(i32, {2, 2}), c.input(f16, {5, 24, 128})};
  c.add("decoding float experts", {add_op(ops::GroupedMatMul{.is_packed = false}, routed)});
}

void add_decoding_tokens(Cases& c) {
  c.add("decoding's likeliest token", {add_op(ops::ArgReduce{1}, {c.input(f16, {2, 50'008})})});
  c.add("decoding's drawn token", {add_op(ops::Sample{}, {c.input(f16, {6, 9000}) * 20.0, c.input(f32, {6, 4})})});
  c.add("decoding's drawn token of few", {add_op(ops::Sample{}, {c.input(f32, {6, 37}), c.input(f32, {6, 4})})});
}

void add_decoding_attention(Cases& c) {
  const Value fresh = concat({c.input(f16, {c.batch, 2, 16}) * 3.0, c.input(f16, {c.batch, 2, 16})}, 1);
  c.add("decoding's cache write", {add_op(ops::Write{}, {c.input(f16, {20, 4, 16}), c.input(i32, {c.batch}), fresh})});
  const auto add = [&](const std::string& name, DType dtype, ops::PagedAttention op, int64_t group, int64_t size,
                       int64_t page, bool has_sinks) {
    const Value cache = c.input(dtype, {20, page, 4, size});
    Values inputs = {c.input(dtype, {op.most_queries + c.batch, 2 * group, size}) * 2.0,
                     slice(cache, 2, 0, 2),
                     slice(cache, 2, 2, 2),
                     c.input(i32, {c.batch, 200 / page}),
                     c.input(i32, {c.batch}),
                     c.input(i32, {c.batch + 1})};
    if (has_sinks) inputs.push_back(c.input(f32, {2 * group}));
    c.add(name, {add_op(op, inputs)});
  };
  add("decoding's attention", f16, {.scale = 0.5}, 4, 64, 16, false);
  add("decoding's attention with large heads", f16, {.scale = 0.3}, 2, 128, 16, false);
  add("decoding's attention with a prompt", f16, {.scale = 0.5, .most_queries = 45}, 3, 40, 16, true);
  add("decoding's attention in a window", bf16, {.scale = 0.5, .softcap = 2, .window = 50, .most_queries = 20}, 1, 32,
      25, false);
}

}  // namespace

Bindings case_sizes() { return {{"batch", 3}, {"length", 77}}; }

Bindings case_hint(const KernelCase& one) {
  Bindings hint = case_sizes();
  if (one.name.starts_with("large")) hint["batch"] = 1024;
  return hint;
}

std::vector<KernelCase> kernel_cases() {
  Cases cases;
  for (const auto add :
       {add_products, add_convolutions, add_shared_windows, add_chains, add_pairs, add_other_operands,
        add_byte_products, add_rows, add_movement, add_ordering, add_deformable_attention, add_computed_masks,
        add_sequences, add_decoding_products, add_decoding_tokens, add_decoding_attention})
    add(cases);
  return cases.finish();
}

std::vector<KernelCase> selected_kernel_cases() {
  const std::string word = environment("INGOT_TEST_CASES").value_or("");
  std::vector<KernelCase> cases = kernel_cases();
  std::erase_if(cases, [&](const KernelCase& one) { return one.name.find(word) == std::string::npos; });
  return cases;
}

KernelCase kernel_case(std::string_view name) {
  for (KernelCase& one : kernel_cases()) {
    if (one.name == name) return std::move(one);
  }
  fail(Fault::internal, "there is no case {}", quote(name));
}

}  // namespace ingot::cuda
