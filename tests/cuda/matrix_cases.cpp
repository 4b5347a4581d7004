#include <tuple>

#include "base/text.hpp"
#include "cuda/case_builder.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

using enum DType;

/// Attention of 4 heads of queries and 2 of keys, with a rotary embedding in one of the two ways that it is spelled.
void add_rotary_attention(Cases& c, bool by_halves) {
  const Value x = c.input(f16, {c.batch, c.length, 72});
  const Value bias = cast(c.weights({256}), f32);
  const Value heads = reshape(add_op(ops::MatMul{}, {x, c.weights({256, 72}), bias}), {c.batch, c.length, 8, 32});
  const Value cos = c.input(f16, {1, c.length, 1, by_halves ? 16 : 32});
  const Value sin = c.input(f16, cos.shape());
  const auto rotated = [&](Value y) {
    const Value first = slice(y, 3, 0, 16);
    const Value second = slice(y, 3, 16, 16);
    if (by_halves) return concat({first * cos - second * sin, second * cos + first * sin}, 3);
    return y * cos + concat({-second, first}, 3) * sin;
  };
  const Value q = rotated(by_halves ? slice(heads, 2, 2, 4) * 2.0 : slice(heads, 2, 2, 4));
  c.add(text("projection rotated {}", by_halves ? "by halves" : "whole"),
        {add_op(ops::Attention{}, {q, rotated(slice(heads, 2, 6, 2)), slice(heads, 2, 0, 2)})});
}

void add_windows(Cases& c) {
  const Value image = add_op(ops::Normalize{{3}, 1e-5}, {c.input(f16, {c.batch, 5, 7, 40})});
  const Value padded = pad(image * c.input(f16, {40}) + c.input(f16, {40}), {0, 0, 0, 0}, {0, 1, 1, 0});
  const Value shifted = concat({slice(padded, 1, 1, 5), slice(padded, 1, 0, 1)}, 1);
  const Value windows = move_axis(reshape(shifted, {c.batch, 2, 3, 2, 4, 40}), 2, 3);
  c.add("norm cut into windows", {c.linear(reshape(windows, {4 * c.batch, 12, 40}), 48)});

  const Value joined = reshape(move_axis(c.input(f16, {c.batch, 2, 2, 3, 4, 40}), 2, 3), {c.batch, 6, 8, 40});
  const Value sum = slice(joined, 1, 0, 5) + c.input(f16, {c.batch, 5, 8, 40});
  c.add("norm of joined windows", {add_op(ops::Normalize{{3}, 1e-5}, {sum}), sum});

  const Value queries = move_axis(slice(c.input(f16, {c.batch, 5, 7, 6, 32}), 3, 0, 2), 1, 0);
  c.add("matmul of scattered rows",
        {add_op(ops::MatMul{}, {reshape(queries, {5, 14 * c.batch, 32}), c.input(f16, {5, 6, 32})})});
}

void add_products(Cases& c) {
  for (const bool by_halves : {false, true}) add_rotary_attention(c, by_halves);
  add_windows(c);
  c.add("matmul with residual", {c.plus_residual(c.linear(c.input(f16, {c.batch, 431, 200}), 264))});
  c.add("matmul of a deep B", {c.plus_residual(c.linear(c.input(f16, {c.batch, 300, 2056}), 264))});
  c.add("f32 matmul", {c.plus_residual(c.linear(c.input(f32, {c.length, 1096}), 96))});
  c.add("matmul with gelu", {apply(Function::gelu, {c.linear(c.input(f16, {c.length, 1096}), 96)})});
  const Value gated = c.linear(c.input(f16, {c.length, 200}), 96) * 8.0;
  c.add("matmul with silu", {sigmoid(gated) * gated});
  const Value both = c.linear(c.input(f16, {c.batch, 19, 72}), 96);
  c.add("large gated matmul", {slice(both, 2, 0, 48) * apply(Function::gelu, {slice(both, 2, 48, 48)})});
  const Value tokens = c.input(f16, {c.batch, 400, 328});
  const Value gate = c.linear(tokens, 264);
  const Value swish = sigmoid(gate) * gate;
  c.add("gated matmuls", {c.plus_residual(swish * c.linear(tokens, 264))});
  c.add("matmul to odd f32", {cast(c.linear(c.input(f16, {c.batch, 64}), 37) * c.input(f16, {37}), f32)});
  c.add("matmul of odd depth", {c.linear(c.input(f16, {c.length, 45}), 50)});
  c.add("matmul of a slice", {c.linear(slice(c.input(f16, {300, 96}), 1, 32, 24), 144)});
  c.add("matmul of some tokens", {c.plus_residual(c.linear(slice(c.input(f16, {c.batch, 150, 72}), 1, 9, 131), 48))});
  c.add("matmul of transposed tokens", {c.linear(move_axis(c.input(f16, {7, c.batch, 13, 72}), 0, 2), 48)});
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
  add("conv grouped", f16, {c.batch, 9, 9, 48}, 36, {3, 1, 1, 1}, 3);
  add("conv f32", f32, {c.batch, 9, 11, 6}, 21, {3, 2, 1, 1});
  add("depthwise 3x3", f16, {c.batch, 15, 13, 24}, 24, {3, 1, 1, 1}, 24);
  add("depthwise 5x5 strided", f32, {c.batch, c.length, 9, 6}, 6, {5, 2, 2, 1}, 6);
  add("depthwise dilated", f16, {c.batch, 9, 13, 8}, 8, {3, 1, 2, 2}, 8);
  add("depthwise 1-D", f16, {c.batch, c.length, 8}, 8, {5, 1, 2, 1}, 8);
  add("depthwise 3-D", f32, {c.batch, 4, 5, 6, 4}, 4, {3, 2, 1, 1}, 4);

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

void add_thin_convolutions(Cases& c) {
  const auto add = [&](const std::string& name, DType dtype, const Shape& image, int64_t filters, const Ints& window,
                       int64_t groups = 1) {
    const Value x = c.input(dtype, image);
    const Value y = c.conv(x, filters, window_over(x, window[0], window[1], window[2], window[3]), groups);
    c.add("thin conv " + name, {c.plus_residual(y)}, dtype == f32);
  };
  add("stem", f16, {c.batch, 37, 40, 3}, 72, {7, 2, 3, 1});
  add("stem in tf32", f32, {c.batch, c.length, 20, 3}, 20, {3, 2, 1, 1});
  add("stem in 3-D", bf16, {c.batch, 5, 9, 18, 1}, 16, {3, 2, 2, 2});
  add("stem with a common factor", f16, {c.batch, c.length, 3}, 16, {6, 4, 2, 1});
  add("in groups of 4", f16, {c.batch, 9, 9, 104}, 104, {3, 1, 1, 1}, 26);
  add("in groups of 8", f32, {c.batch, 21, 21, 40}, 80, {3, 2, 1, 1}, 5);
  add("in groups of 24", f16, {c.batch, 7, 17, 72}, 72, {3, 1, 1, 1}, 3);
  add("in groups of 2", f16, {c.batch, 9, 9, 16}, 24, {3, 1, 1, 1}, 8);
  add("of few filters", f16, {c.batch, 19, c.length, 32}, 3, {3, 1, 1, 1});
  add("of long rows", f16, {c.batch, 154, 32}, 32, {7, 1, 9, 3});
}

void add_upsampling(Cases& c) {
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
  const Value wide_image = c.input(bf16, {c.batch, 19, 270, 3});
  const Value small_stem = c.conv(wide_image, 72, window_over(wide_image, 3, 2, 1)) * c.input(bf16, {10, 135, 1});
  c.add("chain of a small stem and pool",
        {add_op(ops::Pool{window_over(small_stem, 3, 2, 0), Reduction::max}, {small_stem})});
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

void add_quantized_products(Cases& c) {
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
  const Value groups = c.input(i8, {c.batch, 9, 9, 128});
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

}  // namespace

void add_matrix_cases(Cases& cases) {
  for (const auto add : {add_products, add_convolutions, add_thin_convolutions, add_upsampling, add_chains, add_pairs,
                         add_other_operands, add_quantized_products})
    add(cases);
}

}  // namespace ingot::cuda
