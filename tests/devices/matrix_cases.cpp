// Matrix products, convolutions, pools, attention and recurrent layers, in sizes that reach each family of kernels.
#include <cmath>

#include "devices/cases.hpp"

namespace ingot::cases {
namespace {

Value dense(Model& m, Value x, int64_t columns) {
  const int64_t depth = x.size(-1).constant();
  return m.op("Add", {m.op("MatMul", {x, m.weights({depth, columns}, depth)}), m.weights({columns})});
}

void add_products(Cases& cases) {
  const std::vector<Bindings> rows = {{{"n", 128}}, {{"n", 1}}, {{"n", 197}}, {{"n", 0}}};
  for (const auto& sizes : {Ints{64, 64}, {256, 384}, {72, 40}, {33, 17}, {1, 5}, {1000, 10}, {1536, 64}, {64, 1001}}) {
    cases.push_back({text("dense_{}", join(sizes, "_")),
                     [=](Model& m) { m.output(dense(m, m.input({size("n"), sizes[0]}), sizes[1])); }, rows});
  }
  cases.push_back({"feed_forward",
                   [](Model& m) {
                     const Value x = m.input({2, size("n"), 64});
                     const Value sum = m.op("Add", {dense(m, m.op("Gelu", {dense(m, x, 256)}), 64), x});
                     m.output("LayerNormalization", {sum, m.weights({64}), m.weights({64})});
                   },
                   rows});
  cases.push_back({"gemm_transposed", [](Model& m) {
                     m.output("Gemm", {m.input({40, 23}), m.input({56, 40}), m.input({23, 1})},
                              {{"transA", yes}, {"transB", yes}, {"alpha", 0.5}, {"beta", 2.0}});
                   }});
  const auto add = [&](const std::string& name, const Shape& a, const Shape& b) {
    cases.push_back({name, [=](Model& m) { m.output("MatMul", {m.input(a), m.input(b)}); }, rows});
  };
  add("matmul_batched", {3, size("n"), 64}, {3, 64, 72});
  add("matmul_broadcast", {2, 1, 19, 24}, {3, 24, size("n")});
  add("matmul_varying_depth", {2, 40, size("n")}, {2, size("n"), 32});
  add("matmul_vector", {size("n"), 48}, {48});
  for (const DType dtype : {DType::f64, DType::i32}) {
    cases.push_back({text("matmul_{}", dtype), [=](Model& m) {
                       m.output("MatMul", {m.input({9, 21}, dtype, -99, 99), m.input({21, 13}, dtype, -99, 99)});
                     }});
  }
}

Value conv(Model& m, Value x, int64_t filters, const Ints& taps, const Attributes& attributes = {}) {
  const int64_t groups = attributes.contains("group") ? std::get<int64_t>(attributes.at("group")) : 1;
  Ints shape = {filters, x.size(1).constant() / groups};
  shape.insert(shape.end(), taps.begin(), taps.end());
  return m.op("Conv", {x, m.weights(shape, product(shape) / filters), m.weights({filters})}, attributes);
}

Attributes::value_type pads(int64_t amount, size_t axes = 2) { return {"pads", Ints(2 * axes, amount)}; }
Attributes::value_type strides(int64_t step, size_t axes = 2) { return {"strides", Ints(axes, step)}; }
Attributes::value_type groups(int64_t count) { return {"group", count}; }

std::vector<Bindings> image_sizes() {
  return {{{"n", 2}, {"h", 14}, {"w", 14}}, {{"n", 1}, {"h", 7}, {"w", 9}}, {{"n", 3}, {"h", 12}, {"w", 5}}};
}

Value image(Model& m, int64_t channels) { return m.input({size("n"), channels, size("h"), size("w")}); }

void add_convolutions(Cases& cases) {
  const auto add = [&](const std::string& name, int64_t channels, int64_t filters, const Ints& taps,
                       const Attributes& attributes) {
    cases.push_back({"conv_" + name,
                     [=](Model& m) { m.output("Relu", {conv(m, image(m, channels), filters, taps, attributes)}); },
                     image_sizes()});
  };
  add("1x1", 64, 256, {1, 1}, {});
  add("1x1_strided", 128, 64, {1, 1}, {strides(2)});
  add("1x1_narrow", 24, 144, {1, 1}, {});
  add("3x3", 64, 64, {3, 3}, {pads(1)});
  add("3x3_strided", 64, 128, {3, 3}, {pads(1), strides(2)});
  add("3x3_unpadded", 32, 40, {3, 3}, {});
  add("3x3_dilated", 64, 24, {3, 3}, {pads(2), {"dilations", Ints{2, 2}}});
  add("odd", 13, 7, {3, 2}, {{"pads", Ints{0, 1, 2, 0}}, {"strides", Ints{1, 2}}});
  add("same_upper", 16, 16, {3, 3}, {strides(2), {"auto_pad", "SAME_UPPER"}});
  add("1x7", 64, 72, {1, 7}, {{"pads", Ints{0, 3, 0, 3}}});
  add("stem", 3, 64, {7, 7}, {pads(3), strides(2)});
  add("stem_3x3", 3, 32, {3, 3}, {pads(1), strides(2)});
  add("patches", 3, 96, {4, 4}, {strides(4)});
  add("one_channel", 1, 1, {5, 5}, {pads(2)});
  add("grouped", 128, 64, {3, 3}, {pads(1), groups(2)});
  add("grouped_odd", 12, 15, {3, 3}, {pads(1), groups(3)});
  add("depthwise", 96, 96, {3, 3}, {pads(1), groups(96)});
  add("depthwise_strided", 40, 40, {5, 5}, {pads(2), strides(2), groups(40)});
  add("depthwise_odd", 7, 7, {3, 3}, {pads(1), groups(7)});
  add("depthwise_multiplied", 8, 16, {3, 3}, {groups(8)});

  cases.push_back(
      {"conv_1d",
       [](Model& m) { m.output(conv(m, m.input({2, 80, size("n")}), 64, {3}, {pads(1, 1), strides(2, 1)})); },
       {{{"n", 100}}, {{"n", 3}}}});
  cases.push_back(
      {"conv_3d", [](Model& m) { m.output(conv(m, m.input({1, 16, 5, 6, 7}), 24, {3, 3, 3}, {pads(1, 3)})); }});
  cases.push_back(
      {"conv_weights_as_input", [](Model& m) { m.output("Conv", {m.input({1, 16, 9, 9}), m.input({8, 16, 3, 3})}); }});
  cases.push_back({"conv_bottleneck",
                   [](Model& m) {
                     const Value x = conv(m, image(m, 8), 128, {1, 1});
                     const Value narrow = m.op("Relu", {conv(m, x, 64, {1, 1})});
                     const Value middle = m.op("Relu", {conv(m, narrow, 64, {3, 3}, {pads(1)})});
                     const Value sum = m.op("Relu", {m.op("Add", {conv(m, middle, 128, {1, 1}), x})});
                     m.output(dense(m, m.op("Flatten", {m.op("GlobalAveragePool", {sum})}), 10));
                   },
                   image_sizes()});
  cases.push_back({"conv_norm_concat",
                   [](Model& m) {
                     const Value x = image(m, 16);
                     const Value variance = m.op("Exp", {m.weights({24})});
                     const Value y = m.op("BatchNormalization", {conv(m, x, 24, {3, 3}, {pads(1)}), m.weights({24}),
                                                                 m.weights({24}), m.weights({24}), variance});
                     const Value both = m.op("Concat", {x, m.op("Mul", {y, m.op("Sigmoid", {y})})}, {{"axis", yes}});
                     m.output(conv(m, both, 16, {1, 1}));
                   },
                   image_sizes()});
}

void add_transposed_convolutions(Cases& cases) {
  const auto add = [&](const std::string& name, const Ints& weights, const Attributes& attributes) {
    cases.push_back({"conv_transpose_" + name,
                     [=](Model& m) {
                       m.output("ConvTranspose", {image(m, weights[0]), m.weights(weights, weights[0])}, attributes);
                     },
                     image_sizes()});
  };
  add("2x2", {64, 32, 2, 2}, {strides(2)});
  add("4x4", {32, 16, 4, 4}, {strides(2), pads(1)});
  add("odd", {6, 5, 3, 2}, {strides(3), groups(2), {"output_padding", Ints{1, 2}}, {"dilations", Ints{2, 1}}});
}

void add_pools(Cases& cases) {
  const auto add = [&](const std::string& name, const std::string& type, int64_t channels, Attributes attributes) {
    attributes["kernel_shape"] = Ints{3, 3};
    cases.push_back({name, [=](Model& m) { m.output(type, {image(m, channels)}, attributes); }, image_sizes()});
  };
  add("max_pool", "MaxPool", 64, {pads(1), strides(2)});
  add("max_pool_odd", "MaxPool", 5, {strides(2), {"ceil_mode", yes}, {"dilations", Ints{2, 1}}});
  add("average_pool", "AveragePool", 24, {pads(1)});
  add("average_pool_odd", "AveragePool", 3, {pads(1), strides(2), {"ceil_mode", yes}, {"count_include_pad", yes}});
  cases.push_back({"global_pools",
                   [](Model& m) {
                     const Value x = image(m, 72);
                     m.output("GlobalAveragePool", {x});
                     m.output("GlobalMaxPool", {x});
                   },
                   image_sizes()});
}

enum class Mask : uint8_t { none, keys, full };

/// Self-attention as exporters spell it, from the projections to the merged heads.
void write_attention(Model& m, int64_t heads, int64_t head_size, Mask mask) {
  const Dim batch = size("n");
  const Dim length = size("t");
  const Value x = m.input({batch, length, 64}, DType::f32, -2, 2);
  const auto projected = [&](const Ints& order) {
    const Value split = m.op("Reshape", {dense(m, x, heads * head_size), m.integers({0, 0, heads, head_size})});
    return m.op("Transpose", {split}, {{"perm", order}});
  };
  const Value products = m.op("MatMul", {projected({0, 2, 1, 3}), projected({0, 2, 3, 1})});
  Value scores = m.op("Div", {products, m.number(std::sqrt(head_size))});
  if (mask == Mask::keys) {
    const Value hidden = m.op("Greater", {m.input({batch, 1, 1, length}), m.number(0.9)});
    scores = m.op("Add", {scores, m.op("Where", {hidden, m.number(-30), m.number(0)})});
  }
  if (mask == Mask::full) scores = m.op("Add", {scores, m.input({1, heads, length, length})});
  const Value mixed = m.op("MatMul", {m.op("Softmax", {scores}), projected({0, 2, 1, 3})});
  m.output("Reshape", {m.op("Transpose", {mixed}, {{"perm", Ints{0, 2, 1, 3}}}), m.integers({0, 0, -1})});
}

void add_attention(Cases& cases) {
  const std::vector<Bindings> lengths = {{{"n", 2}, {"t", 128}}, {{"n", 1}, {"t", 197}}, {{"n", 3}, {"t", 5}}};
  for (const int64_t head_size : {10, 32, 64, 80, 128}) {
    cases.push_back(
        {text("attention_{}", head_size), [=](Model& m) { write_attention(m, 2, head_size, Mask::none); }, lengths});
  }
  cases.push_back({"attention_key_mask", [](Model& m) { write_attention(m, 3, 64, Mask::keys); }, lengths});
  cases.push_back({"attention_full_mask", [](Model& m) { write_attention(m, 2, 32, Mask::full); }, lengths});

  const auto add = [&](const std::string& name, int64_t key_heads, int64_t value_size, const Attributes& attributes) {
    const auto write = [=](Model& m) {
      Values inputs = {m.input({2, 4, size("q"), 64}, DType::f32, -3, 3), m.input({2, key_heads, size("k"), 64}),
                       m.input({2, key_heads, size("k"), value_size})};
      if (attributes.empty()) inputs.push_back(m.input({size("q"), size("k")}, DType::boolean, 0, 1));
      m.output("Attention", inputs, attributes);
    };
    cases.push_back({name, write, {{{"q", 130}, {"k", 130}}, {{"q", 1}, {"k", 300}}, {{"q", 70}, {"k", 2}}}});
  };
  add("attention_causal", 4, 64, {{"is_causal", yes}});
  add("attention_shared_keys", 2, 32, {{"scale", 0.2}});
  add("attention_blind_queries", 1, 64, {});
}

void write_recurrent(Model& m, const std::string& type, int64_t units, Attributes attributes, bool with_state) {
  const int64_t gates = type == "LSTM" ? 4 : type == "GRU" ? 3 : 1;
  const int64_t directions = std::get<std::string>(attributes.at("direction")) == "bidirectional" ? 2 : 1;
  const size_t states = type == "LSTM" ? 2 : 1;
  if (type == "GRU") attributes.emplace("linear_before_reset", yes);
  Values inputs = {m.input({size("t"), size("n"), 24}), m.weights({directions, gates * units, 24}, 24),
                   m.weights({directions, gates * units, units}, units), m.weights({directions, 2 * gates * units}, 9)};
  if (with_state) {
    inputs.push_back(m.input({size("n")}, DType::i32, 1, 6));
    for (size_t i = 0; i < states; ++i) inputs.push_back(m.input({directions, size("n"), units}));
  }
  m.output(type, inputs, attributes, states + 1);
}

void add_recurrent(Cases& cases) {
  const auto add = [&](const std::string& type, int64_t units, const std::string& direction, bool with_state,
                       Attributes attributes = {}) {
    const std::string name = text("{}_{}_{}{}", type, units, direction, with_state ? "_lengths" : "");
    attributes["direction"] = direction;
    cases.push_back({name,
                     [=](Model& m) { write_recurrent(m, type, units, attributes, with_state); },
                     {{{"t", 9}, {"n", 1}}, {{"t", 6}, {"n", 19}}, {{"t", 7}, {"n", 3}}}});
  };
  for (const char* type : {"GRU", "LSTM"}) {
    add(type, 7, "bidirectional", true);
    add(type, 64, "reverse", true);
    add(type, 96, "forward", false);
    add(type, 128, "bidirectional", true);
    add(type, 256, "bidirectional", false);
  }
  add("LSTM", 520, "forward", false);
  add("RNN", 40, "bidirectional", true);
  add("GRU", 12, "bidirectional", true, {{"linear_before_reset", int64_t{0}}});
  add("LSTM", 9, "reverse", false, {{"clip", 0.8}});
}

}  // namespace

Cases matrix_cases() {
  Cases cases;
  add_products(cases);
  add_convolutions(cases);
  add_transposed_convolutions(cases);
  add_pools(cases);
  add_attention(cases);
  add_recurrent(cases);
  return cases;
}

}  // namespace ingot::cases
