#include "graph/ops/packed.hpp"
#include "onnx/activations.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// Mixtures of experts. Packed weights are read only for the experts that a token has chosen. With float weights every
// expert works on every token, which makes each layer one matrix product, and the others' results are cleared.
namespace ingot::onnx {
namespace {

/// Which experts each token goes to.
struct Routing {
  /// i64[tokens, choices]
  Value chosen;
  /// These two are [tokens, experts].
  Value is_chosen;
  Value weights;
};

struct ExpertLayer {
  /// Floats[experts, outputs, inputs], or the codes, the scales and perhaps the zeros. It is empty if there is no
  /// layer.
  Values weights;
  /// [experts, outputs], or null.
  Value bias;
  std::optional<WeightFormat> format;

  /// From x[tokens, inputs] to [tokens, experts, outputs].
  Value apply_all(Value x) const {
    const Value all = weights[0];
    require_rank(all, 3, 3, "the experts' weights");
    const Value y = matmul_transposed(x, reshape(all, {all.size(0) * all.size(1), all.size(2)}));
    const Value each = reshape(y, {x.size(0), all.size(0), all.size(1)});
    return bias ? each + bias : each;
  }

  /// From x[tokens, 1 or choices, inputs] to [tokens, choices, outputs].
  Value apply_chosen(Value x, Value chosen) const {
    Values inputs = {x, cast(chosen, DType::i32)};
    inputs.insert(inputs.end(), weights.begin(), weights.end());
    const Value y = add_op(ops::GroupedMatMul{format.value()}, inputs);
    return bias ? y + gather(bias, chosen, 0) : y;
  }
};

Routing route(Call& in, Value weights, const Dim& experts) {
  require_rank(in[0], 2, 3, "the input");
  const Shape shape = {product(sizes_between(in[0], 0, in[0].rank() - 1)), experts};
  const Value chosen = sorted_places(with_shape(in[1], shape), in.integer("k", 1), true);
  const Value hits = cast(equal(insert_axis(chosen, 1), along(iota(in.graph(), experts), 1, 3)), DType::i32);
  const Value is_chosen = less(0, remove_axes(reduce(Reduction::sum, hits, {2}), {2}));
  weights = select(is_chosen, with_shape(weights, shape), 0);
  if (in.flag("normalize_routing_weights")) weights = weights / reduce(Reduction::sum, weights, {1});
  return {chosen, is_chosen, cast(weights, in[0].dtype())};
}

Value router_probabilities(Call& in) { return add_op(ops::Softmax{1}, {at_least_f32(in[1])}); }

Value expert_swiglu(Call& in, Value gate, Value linear) {
  if (in.has("swiglu_limit")) {
    gate = minimum(gate, in.number("swiglu_limit"));
    linear = clamp(linear, -in.number("swiglu_limit"), in.number("swiglu_limit"));
  }
  return gate * sigmoid(gate * in.number("activation_alpha", 1)) * (linear + in.number("activation_beta", 0));
}

/// `linear` is null unless a third layer makes it.
Value expert_activation(Call& in, Value x, Value linear) {
  const std::string_view name = in.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  if (name == "swiglu") {
    if (linear) return expert_swiglu(in, x, linear);
    const Dim half = floor_div(x.size(2), 2);
    if (in.integer("swiglu_fusion", 0) == 2) return expert_swiglu(in, slice(x, 2, 0, half), slice(x, 2, half, half));
    return expert_swiglu(in, slice(x, 2, 0, half, 2), slice(x, 2, 1, half, 2));
  }
  if (name == "relu") x = relu(x);
  if (name == "gelu") x = apply(Function::gelu_tanh, {x});
  if (name == "silu") x = x * sigmoid(x);
  return linear ? x * linear : x;
}

Value mix_all_experts(Call& in, const Routing& routing, const ExpertLayer& up, const ExpertLayer& down,
                      const ExpertLayer& linear) {
  const Value all = down.weights[0];
  require_rank(all, 3, 3, "the experts' weights");
  const Dim& tokens = routing.chosen.size(0);
  const Value x = reshape(in[0], {tokens, in[0].size(-1)});
  const Value hidden = expert_activation(in, up.apply_all(x), linear.weights.empty() ? Value() : linear.apply_all(x));
  const Value weighted = select(insert_axis(routing.is_chosen, 2), hidden * insert_axis(routing.weights, 2), 0);

  const Dim depth = hidden.size(1) * hidden.size(2);
  const Value side_by_side = reshape(transpose(all, {1, 0, 2}), {all.size(1), depth});
  const Value y = matmul_transposed(reshape(weighted, {tokens, depth}), side_by_side);
  return reshape(down.bias ? y + matmul(routing.weights, down.bias) : y, in[0].shape());
}

Value mix_chosen_experts(Call& in, const Routing& routing, const ExpertLayer& up, const ExpertLayer& down,
                         const ExpertLayer& linear) {
  const Value chosen = routing.chosen;
  const Value x = reshape(in[0], {chosen.size(0), 1, in[0].size(-1)});
  const Value hidden =
      expert_activation(in, up.apply_chosen(x, chosen), linear.format ? linear.apply_chosen(x, chosen) : Value());
  const Value shares = insert_axis(gather_elements(routing.weights, chosen, 1), 2);
  return reshape(reduce(Reduction::sum, down.apply_chosen(hidden, chosen) * shares, {1}), in[0].shape());
}

Value mixture_of_experts(Call& in) {
  const auto layer = [&](size_t first) {
    return in.has(first) ? ExpertLayer{{in[first]}, in.optional(first + 1)} : ExpertLayer();
  };
  return mix_all_experts(in, route(in, router_probabilities(in), in[4].size(0)), {{in[2]}, in.optional(3)}, layer(4),
                         layer(6));
}

int64_t bits_of_layer(Call& in, size_t number) {
  return in.integer(text("fc{}_expert_weight_bits", number), in.integer("expert_weight_bits", 4));
}

/// Layer 1, 2 or 3 of QMoE. It has a scale for each output, or for each block of an output's inputs.
ExpertLayer quantized_expert_layer(Call& in, size_t number, bool stays_packed) {
  const size_t first = 3 * number - 1;
  if (number == 3 && !in.has(first)) return {};
  const int64_t bits = bits_of_layer(in, number);
  const Value numbers = unpacked(in[first], bits);
  require_rank(numbers, 3, 3, "the experts' weights");
  const auto by_block = [&](Value x) { return x.rank() == 2 ? insert_axis(x, 2) : x; };
  const Value scales = by_block(in[first + 1]);
  const Dim block = floor_div(numbers.size(2), scales.size(2));
  Value zeros = in.optional(10 + number);
  if (zeros) zeros = cast(by_block(slice(unpacked(zeros, bits), -1, 0, in[first + 1].size(-1))), scales.dtype());

  if (stays_packed) {
    const WeightFormat format = {bits == 4 ? Encoding::int4 : Encoding::int8, block.constant()};
    return {zeros ? Values{in[first], scales, zeros} : Values{in[first], scales}, in.optional(first + 2), format};
  }
  const auto per_element = [&](Value x) { return repeated_by_block(x, 2, block, numbers.size(2)); };
  const Value zero = zeros ? per_element(zeros) : scalar(in.graph(), DType::f32, 1 << (bits - 1));
  return {{cast(dequantize(numbers, per_element(scales), zero), in[0].dtype())}, in.optional(first + 2)};
}

Value quantized_mixture_of_experts(Call& in) {
  // The attribute may leave that to the provider, and then only the shapes tell.
  const bool is_transposed = in[2].rank() == 3 && in[3].rank() > 1 && in[2].size(1) != in[3].size(1);
  if (in.integer("weights_prepacked", 0) == 1 || is_transposed) {
    fail(Fault::unsupported, "its weights are packed for onnxruntime's CUDA kernels; export the model for the CPU");
  }
  const bool stays_packed = std::min({bits_of_layer(in, 1), bits_of_layer(in, 2), bits_of_layer(in, 3)}) >= 4;
  const auto layer = [&](size_t number) { return quantized_expert_layer(in, number, stays_packed); };
  const Routing routing = route(in, in.has(14) ? at_least_f32(in[14]) : router_probabilities(in), in[5].size(0));
  return (stays_packed ? mix_chosen_experts : mix_all_experts)(in, routing, layer(1), layer(2), layer(3));
}

constexpr Operator expert_table[] = {
    {"com.microsoft.MoE", mixture_of_experts, 8,
     "activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion swiglu_limit "
     "swiglu_limit_after_activation=0 use_sparse_mixer=0",
     "Runs every expert on every token."},
    {"com.microsoft.QMoE", quantized_mixture_of_experts, 15,
     "accuracy_level activation_alpha activation_beta activation_type block_size expert_weight_bits "
     "fc1_expert_weight_bits fc2_expert_weight_bits fc3_expert_weight_bits k normalize_routing_weights quant_type=int "
     "swiglu_fusion swiglu_limit swiglu_limit_after_activation=0 use_sparse_mixer=0 weights_prepacked",
     "Weights of 4 and 8 bits stay packed. They are laid out as for onnxruntime's CPU."},
};

}  // namespace

Operators expert_operators() { return expert_table; }

}  // namespace ingot::onnx
