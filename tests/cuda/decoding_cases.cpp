#include <tuple>

#include "cuda/case_builder.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"

namespace ingot::cuda {
namespace {

using enum DType;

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
  add("decoding's attention with a long prompt", f16, {.scale = 0.5, .most_queries = 130}, 4, 72, 16, false);
  add("decoding's attention in a window", bf16, {.scale = 0.5, .softcap = 2, .window = 50, .most_queries = 20}, 1, 32,
      25, false);
}

}  // namespace

void add_decoding_cases(Cases& cases) {
  for (const auto add : {add_decoding_products, add_decoding_tokens, add_decoding_attention}) add(cases);
}

}  // namespace ingot::cuda
