// The blocks that networks are made of, as exporters write them, and the kernels that each takes on a GPU in FP16.
// This needs no GPU and no NVRTC.
#include <gmock/gmock.h>

#include <cmath>

#include "cuda/lowering/lowering.hpp"
#include "graph/ops/control.hpp"
#include "graph/quantized.hpp"
#include "onnx/network.hpp"
#include "passes/checks.hpp"
#include "plan/planner.hpp"

namespace ingot {
namespace {

/// Plans as a GPU's compiler does, but writes no kernels.
class Outliner : public Compiler {
 public:
  explicit Outliner(int version) : architecture_(cuda::Architecture::of(version)) {}

  std::string target() const override { return architecture_.name(); }
  GraphPtr lower(const Graph& portable, const Bindings& hint) const override {
    return cuda::lower(portable, architecture_, hint);
  }
  bool computes(const Node& node) const override { return node.op.as<ops::Fused>() != nullptr; }
  void implement(std::span<const PlanTasks> /*plans*/, const Log& /*log*/) override {}

 private:
  cuda::Architecture architecture_;
};

class Pattern : public ::testing::Test {
 protected:
  Value input(Shape sizes) {
    sizes.insert(sizes.begin(), Dim::symbol("batch"));
    return network_.add_input(text("x{}", network_.inputs().size()), {DType::f32, sizes});
  }

  Value op(const std::string& type, const Values& inputs, const Attributes& attributes = {}) {
    return network_.add(type, inputs, attributes).front();
  }

  Value weights(const Ints& shape) {
    const Tensor tensor(DType::f32, shape);
    const auto fan_in = static_cast<float>(product(std::span(shape).subspan(1)));
    for (float& element : tensor.elements<float>()) {
      const float drawn = std::uniform_real_distribution<float>(-1, 1)(random_);
      element = fan_in == 1 ? 1 + drawn / 2 : drawn / std::sqrt(fan_in);
    }
    return network_.add_constant("", tensor);
  }

  Value real(double value) { return network_.add_constant("", Tensor::from_numbers(DType::f32, {}, {&value, 1})); }
  Value list(const Ints& values) {
    return network_.add_constant("", Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
  }

  Value permuted(Value x, const Ints& order) { return op("Transpose", {x}, {{"perm", order}}); }
  Value silu(Value x) { return op("Mul", {x, op("Sigmoid", {x})}); }
  Value relu6(Value x) { return op("Clip", {x, real(0), real(6)}); }

  Value gelu(Value x) {
    const Value twice_the_share = op("Add", {op("Erf", {op("Div", {x, real(std::sqrt(2.0))})}), real(1)});
    return op("Mul", {op("Mul", {x, twice_the_share}), real(0.5)});
  }

  /// With a batch norm after it.
  Value conv(Value x, int64_t outputs, int64_t taps, int64_t groups = 1) {
    const Value sums = op("Conv", {x, weights({outputs, x.size(1).constant() / groups, taps, taps})},
                          {{"group", groups}, {"pads", Ints(4, taps / 2)}});
    const Ints each = {outputs};
    return op("BatchNormalization", {sums, weights(each), weights(each), weights(each), weights(each)});
  }

  Value linear(Value x, int64_t outputs) {
    return op("Add", {weights({outputs}), op("MatMul", {x, weights({x.size(-1).constant(), outputs})})});
  }

  Value layer_norm(Value x) {
    const Ints each = {x.size(-1).constant()};
    return op("LayerNormalization", {x, weights(each), weights(each)});
  }

  Value rms_norm(Value x) {
    const Value power = op("ReduceMean", {op("Pow", {x, real(2)}), list({-1})});
    const Value factor = op("Reciprocal", {op("Sqrt", {op("Add", {power, real(1e-6)})})});
    return op("Mul", {weights({x.size(-1).constant()}), op("Mul", {x, factor})});
  }

  /// Two heads of 32, with their projections in and out.
  Value attend(Value x, Value memory, Value mask = {}) {
    const auto heads = [&](Value from, const Ints& order) {
      return permuted(op("Reshape", {linear(from, 64), list({0, 0, 2, 32})}), order);
    };
    Value scores = op("Div", {op("MatMul", {heads(x, {0, 2, 1, 3}), heads(memory, {0, 2, 3, 1})}), real(5.5)});
    if (mask) scores = op("Add", {scores, mask});
    const Value mixed = op("MatMul", {op("Softmax", {scores}), heads(memory, {0, 2, 1, 3})});
    return linear(op("Reshape", {permuted(mixed, {0, 2, 1, 3}), list({0, 0, 64})}), 64);
  }

  /// From and to [batch, steps, features], with 32 units.
  Value recur(const std::string& type, Value x, int64_t directions) {
    const int64_t rows = (type == "GRU" ? 3 : 4) * int64_t{32};
    Attributes attributes = {{"hidden_size", int64_t{32}},
                             {"direction", std::string(directions == 2 ? "bidirectional" : "forward")}};
    if (type == "GRU") attributes["linear_before_reset"] = int64_t{1};
    const Values inputs = {permuted(x, {1, 0, 2}), weights({directions, rows, x.size(2).constant()}),
                           weights({directions, rows, 32}), weights({directions, 2 * rows})};
    return permuted(op("Reshape", {permuted(op(type, inputs, attributes), {0, 2, 1, 3}), list({0, 0, -1})}), {1, 0, 2});
  }

  /// Through int8 and back, as a quantiser writes it.
  Value rounded(Value x, double step, double zero = 0) {
    const Values parameters = {real(step), network_.add_constant("", Tensor::from_numbers(DType::i8, {}, {&zero, 1}))};
    return op("DequantizeLinear",
              {op("QuantizeLinear", {x, parameters[0], parameters[1]}), parameters[0], parameters[1]});
  }

  Value quantized_conv(Value x, int64_t outputs, int64_t taps) {
    const Value filters = rounded(weights({outputs, x.size(1).constant(), taps, taps}), 0.002);
    return op("Conv", {x, filters, weights({outputs})}, {{"pads", Ints(4, taps / 2)}});
  }

  Value quantized_linear(Value x, int64_t outputs) {
    return op("Add",
              {weights({outputs}), op("MatMul", {x, rounded(weights({x.size(-1).constant(), outputs}), 0.002)})});
  }

  /// Each kernel is named by the types that it multiplies, if any, and by those that it stores.
  void expect_types(Value output, const std::string& expected) {
    network_.mark_output("y", output);
    const GraphPtr portable = optimize(*network_.graph(), Precision::fp16, {});
    Outliner compiler(90);
    const PlanSet set = make_plans(*portable, std::vector<Bindings>{{{"batch", 1}}}, compiler, {});
    std::vector<std::string> kernels;
    for (const WorkItem& item : list_work(set, set.plans[0])) {
      ASSERT_FALSE(item.on_host) << item.task->op.name();
      const Node* anchor = anchor_of(*item.task->op.as<ops::Fused>()->body);
      std::string& kernel =
          kernels.emplace_back(anchor && is_quantized_gemm(*anchor) ? to_string(anchor->inputs[0].dtype()) : "");
      for (const Type& result : item.task->results) kernel += text(">{}", result.dtype);
    }
    EXPECT_EQ(join(kernels, " "), expected);
    testing::expect_same_results(*compiler.lower(*portable, {{"batch", 1}}), *network_.graph(), 1e-2);
  }

  /// Each kernel is named by its anchor, or "light" if it has none. The first of those converts the input. A pair of
  /// GEMMs, which only sm_90 has, is "fused".
  void expect_kernels(Value output, const std::string& expected, const std::optional<std::string>& on_sm_90 = {}) {
    network_.mark_output("y", output);
    const GraphPtr portable = optimize(*network_.graph(), Precision::fp16, {});
    const std::vector<Bindings> hints = {{{"batch", 1}}};
    for (const int version : {75, 86, 90}) {
      Outliner compiler(version);
      const PlanSet set = make_plans(*portable, hints, compiler, {});
      std::vector<std::string_view> kernels;
      for (const WorkItem& item : list_work(set, set.plans[0])) {
        ASSERT_FALSE(item.on_host) << item.task->op.name();
        const Node* anchor = anchor_of(*item.task->op.as<ops::Fused>()->body);
        kernels.push_back(anchor ? anchor->op.name() : "light");
      }
      EXPECT_EQ(join(kernels, " "), version == 90 ? on_sm_90.value_or(expected) : expected) << "on sm_" << version;
      testing::expect_same_results(*compiler.lower(*portable, hints[0]), *network_.graph(), 5e-3);
    }
  }

  /// A classifier's end, which leaves no layout to restore.
  Value classify(Value x) { return linear(op("Flatten", {op("GlobalAveragePool", {x})}), 16); }

 private:
  Network network_;
  std::mt19937 random_;
};

TEST_F(Pattern, ResidualBlock) {
  const Value x = op("Relu", {conv(input({3, 8, 8}), 32, 7)});
  const Value narrow = op("Relu", {conv(op("Relu", {conv(x, 16, 1)}), 16, 3)});
  expect_kernels(classify(op("Relu", {op("Add", {conv(narrow, 32, 1), x})})), "conv conv conv conv reduce matmul");
}

TEST_F(Pattern, QuantizedResidualBlockStaysInBytes) {
  const auto relu = [&](Value x) { return rounded(op("Relu", {x}), 0.02, -128); };
  const Value stem = relu(quantized_conv(rounded(input({16, 8, 8}), 0.01), 32, 3));
  const Value x = rounded(op("MaxPool", {stem}, {{"kernel_shape", Ints{2, 2}}}), 0.02, -128);
  const Value deep = rounded(quantized_conv(relu(quantized_conv(x, 16, 1)), 32, 3), 0.03, 5);
  const Value mean = rounded(op("Flatten", {op("GlobalAveragePool", {relu(op("Add", {deep, x}))})}), 0.04);
  expect_types(quantized_linear(mean, 16), ">i8 i8>u8 >u8 u8>u8 u8>u8 >i8 i8>f32");
}

TEST_F(Pattern, NormStoresBytesBesideTheResidual) {
  const Value x = layer_norm(linear(input({12, 64}), 64));
  const Value hidden = rounded(gelu(quantized_linear(rounded(x, 0.05), 128)), 0.05);
  expect_types(layer_norm(op("Add", {quantized_linear(hidden, 64), x})), ">f16 >f16 >f16>i8 i8>i8 i8>f16 >f32");
}

TEST_F(Pattern, InvertedBottleneck) {
  const Value x = conv(input({16, 8, 8}), 16, 1);
  const Value wide = relu6(conv(relu6(conv(x, 96, 1)), 96, 3, 96));
  // The expansion and the depthwise convolution are one kernel.
  expect_kernels(classify(op("Add", {x, conv(wide, 16, 1)})), "light conv conv conv reduce matmul");
}

TEST_F(Pattern, SqueezeAndExcite) {
  const Value x = silu(conv(input({32, 8, 8}), 32, 5, 32));
  const Value gate = op("Sigmoid", {conv(silu(conv(op("GlobalAveragePool", {x}), 6, 1)), 32, 1)});
  expect_kernels(classify(conv(op("Mul", {gate, x}), 16, 1)), "light conv reduce conv conv light conv reduce matmul");
}

TEST_F(Pattern, BranchesThatAreConcatenated) {
  const Value x = silu(conv(input({16, 8, 8}), 32, 1));
  const Value kept = silu(conv(x, 16, 1));
  const Value deep = silu(conv(silu(conv(x, 16, 1)), 16, 3));
  expect_kernels(classify(conv(op("Concat", {deep, kept}, {{"axis", int64_t{1}}}), 32, 1)),
                 "light conv conv conv conv reduce matmul");
}

TEST_F(Pattern, DepthwiseBlockWithALayerNorm) {
  const Value x = conv(input({32, 8, 8}), 32, 1);
  const Value mixed = linear(gelu(linear(layer_norm(permuted(conv(x, 32, 7, 32), {0, 2, 3, 1})), 128)), 32);
  expect_kernels(classify(op("Add", {op("Mul", {weights({32, 1, 1}), permuted(mixed, {0, 3, 1, 2})}), x})),
                 "light conv conv normalize matmul matmul reduce matmul");
}

TEST_F(Pattern, EncoderLayer) {
  const Value x = input({12, 64});
  const Value y = layer_norm(op("Add", {attend(x, x, input({1, 1, 12})), x}));
  expect_kernels(layer_norm(op("Add", {linear(gelu(linear(y, 256)), 64), y})),
                 "light matmul attention matmul normalize matmul matmul normalize");
}

TEST_F(Pattern, CrossAttention) {
  const Value x = input({12, 64});
  const Value memory = layer_norm(input({20, 64}));
  expect_kernels(op("Add", {x, attend(layer_norm(x), memory)}), "normalize matmul normalize matmul attention matmul");
}

TEST_F(Pattern, GatedFeedForward) {
  const Value x = input({12, 64});
  const Value normed = rms_norm(x);
  const Value gate = silu(linear(normed, 128));
  expect_kernels(op("Add", {x, linear(op("Mul", {gate, linear(normed, 128)}), 64)}), "normalize matmul matmul matmul",
                 "normalize fused matmul");
}

TEST_F(Pattern, Gru) {
  expect_kernels(linear(recur("GRU", recur("GRU", input({10, 16}), 1), 1), 8),
                 "light matmul recurrent matmul recurrent matmul");
}

TEST_F(Pattern, BidirectionalLstm) {
  expect_kernels(linear(recur("LSTM", recur("LSTM", input({10, 16}), 2), 2), 8),
                 "light matmul recurrent matmul recurrent matmul");
}

}  // namespace
}  // namespace ingot
