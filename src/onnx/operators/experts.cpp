#include "onnx/activations.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// Mixtures of experts. Every expert works on every token, which makes each layer one matrix product with no sizes that
// depend on data, and the results of the experts that were not chosen are cleared.
namespace ingot::onnx {
namespace {

/// The weights[experts, outputs, inputs] and the bias[experts, outputs]. Either may be null.
struct ExpertLayer {
  Value weights;
  Value bias;

  /// From x[tokens, inputs] to [tokens, experts, outputs].
  Value apply_all(Value x) const {
    require_rank(weights, 3, 3, "the experts' weights");
    const Value y = matmul_transposed(x, reshape(weights, {weights.size(0) * weights.size(1), weights.size(2)}));
    const Value each = reshape(y, {x.size(0), weights.size(0), weights.size(1)});
    return bias ? each + bias : each;
  }
};

/// Which experts each token goes to, and with what weight. Both are [tokens, experts].
struct Routing {
  Value is_chosen;
  Value weights;
};

Value top_experts(Call& in) {
  require_rank(in[1], 2, 2, "the router's scores");
  const Value best = sorted_places(in[1], in.integer("k", 1), true);
  const Value hits = cast(equal(insert_axis(best, 1), along(iota(in.graph(), in[1].size(1)), 1, 3)), DType::i32);
  return less(0, remove_axes(reduce(Reduction::sum, hits, {2}), {2}));
}

Routing route(Call& in, Value weights, bool normalizes) {
  const Value is_chosen = top_experts(in);
  weights = select(is_chosen, weights, 0);
  if (normalizes) weights = weights / reduce(Reduction::sum, weights, {1});
  return {is_chosen, cast(weights, in[0].dtype())};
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

Value mix_experts(Call& in, const Routing& routing, const ExpertLayer& up, const ExpertLayer& down,
                  const ExpertLayer& linear) {
  require_rank(in[0], 2, 3, "the input");
  require_rank(down.weights, 3, 3, "the experts' weights");
  const Dim tokens = product(sizes_between(in[0], 0, in[0].rank() - 1));
  const Value x = reshape(in[0], {tokens, in[0].size(-1)});
  const auto by_token = [&](Value y) { return with_shape(y, {tokens, down.weights.size(0)}); };
  const Value weights = by_token(routing.weights);
  const Value hidden = expert_activation(in, up.apply_all(x), linear.weights ? linear.apply_all(x) : Value());
  const Value weighted = select(insert_axis(by_token(routing.is_chosen), 2), hidden * insert_axis(weights, 2), 0);

  const Dim depth = hidden.size(1) * hidden.size(2);
  const Value side_by_side = reshape(transpose(down.weights, {1, 0, 2}), {down.weights.size(1), depth});
  const Value y = matmul_transposed(reshape(weighted, {tokens, depth}), side_by_side);
  return reshape(down.bias ? y + matmul(weights, down.bias) : y, in[0].shape());
}

Value mixture_of_experts(Call& in) {
  const Routing routing = route(in, router_probabilities(in), in.flag("normalize_routing_weights"));
  return mix_experts(in, routing, {in[2], in.optional(3)}, {in[4], in.optional(5)}, {in.optional(6), in.optional(7)});
}

/// Layer 1, 2 or 3 of QMoE. It has a scale for each output, or for each block of an output's inputs.
ExpertLayer quantized_expert_layer(Call& in, size_t number) {
  const size_t first = 3 * number - 1;
  if (!in.has(first)) return {};
  const int64_t bits = in.integer(text("fc{}_expert_weight_bits", number), in.integer("expert_weight_bits", 4));
  const Value numbers = unpacked(in[first], bits);
  require_rank(numbers, 3, 3, "the experts' weights");
  const Value scales = in[first + 1];
  const auto per_element = [&](Value x) {
    if (x.rank() == 2) return insert_axis(x, 2);
    return repeated_by_block(x, 2, floor_div(numbers.size(2), x.size(2)), numbers.size(2));
  };
  const Value zero = in.has(10 + number) ? per_element(slice(unpacked(in[10 + number], bits), -1, 0, scales.size(-1)))
                                         : scalar(in.graph(), DType::f32, 1 << (bits - 1));
  return {cast(dequantize(numbers, per_element(scales), zero), in[0].dtype()), in.optional(first + 2)};
}

Value quantized_mixture_of_experts(Call& in) {
  const Value weights = in.has(14) ? at_least_f32(in[14]) : router_probabilities(in);
  const Routing routing = route(in, weights, in.flag("normalize_routing_weights"));
  if (in.integer("weights_prepacked", 0) == 1) {
    fail(Fault::unsupported, "its weights are packed for onnxruntime's CUDA kernels; export the model for the CPU");
  }
  return mix_experts(in, routing, quantized_expert_layer(in, 1), quantized_expert_layer(in, 2),
                     quantized_expert_layer(in, 3));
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
     "The same, with the weights widened when the engine is loaded. They are laid out as for onnxruntime's CPU."},
};

}  // namespace

Operators expert_operators() { return expert_table; }

}  // namespace ingot::onnx
