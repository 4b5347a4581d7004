#include "graph/ops/packed.hpp"
#include "onnx/activations.hpp"
#include "onnx/expert_layout.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// Mixtures of experts. Only the weights of the experts that a token has chosen are read.
namespace ingot::onnx {
namespace {

/// Which experts each token goes to.
struct Routing {
  /// i64[tokens, choices]
  Value chosen;
  /// [tokens, experts]
  Value weights;
};

struct ExpertLayer {
  /// Floats[experts, outputs, inputs], or the codes, the scales and perhaps the zeros. It is empty if there is no
  /// layer.
  Values weights;
  /// [experts, outputs], or null.
  Value bias;
  std::optional<WeightFormat> format;

  /// From x[tokens, 1 or choices, inputs] to [tokens, choices, outputs].
  Value apply_chosen(Value x, Value chosen) const {
    Values inputs = {x, cast(chosen, DType::i32)};
    inputs.insert(inputs.end(), weights.begin(), weights.end());
    const Value y = add_op(ops::GroupedMatMul{format.value_or(WeightFormat()), format.has_value()}, inputs);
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
  return {chosen, cast(weights, in[0].dtype())};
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

Value mix_chosen_experts(Call& in, const Routing& routing, const ExpertLayer& up, const ExpertLayer& down,
                         const ExpertLayer& linear) {
  const Value chosen = routing.chosen;
  const Value x = reshape(in[0], {chosen.size(0), 1, in[0].size(-1)});
  const Value hidden = expert_activation(in, up.apply_chosen(x, chosen),
                                         linear.weights.empty() ? Value() : linear.apply_chosen(x, chosen));
  const Value shares = insert_axis(gather_elements(routing.weights, chosen, 1), 2);
  return reshape(reduce(Reduction::sum, down.apply_chosen(hidden, chosen) * shares, {1}), in[0].shape());
}

Value mixture_of_experts(Call& in) {
  const auto layer = [&](size_t first) {
    return in.has(first) ? ExpertLayer{{in[first]}, in.optional(first + 1)} : ExpertLayer();
  };
  require_rank(in[4], 3, 3, "the experts' weights");
  return mix_chosen_experts(in, route(in, router_probabilities(in), in[4].size(0)), {{in[2]}, in.optional(3)}, layer(4),
                            layer(6));
}

int64_t bits_of_layer(Call& in, size_t number) {
  return in.integer(text("fc{}_expert_weight_bits", number), in.integer("expert_weight_bits", 4));
}

/// The attribute may leave that to the provider. Then only the shapes tell: the exporter writes [experts, inputs,
/// packed outputs] for CUDA.
bool has_cuda_layout(Call& in) {
  const auto is_transposed = [&](size_t codes) {
    return in[codes].rank() == 3 && in[codes + 1].rank() > 1 && in[codes].size(1) != in[codes + 1].size(1);
  };
  const int64_t given = in.integer("weights_prepacked", -1);
  return given == 1 || (given != 0 && (is_transposed(2) || is_transposed(5)));
}

/// With a row for each output.
Value expert_codes(Call& in, size_t position, int64_t bits) {
  if (!has_cuda_layout(in)) return in[position];
  const Tensor* codes = constant_of(in[position]);
  if (codes == nullptr) {
    fail(Fault::unsupported, "weights that are laid out for CUDA must be constants: export the model for the CPU");
  }
  require_rank(in[position + 1], 2, 3, "the experts' scales");
  return constant(in.graph(), without_cuda_layout(*codes, in[position + 1].size(1).constant(), bits));
}

/// Layer 1, 2 or 3 of QMoE. It has a scale for each output, or for each block of an output's inputs.
ExpertLayer quantized_expert_layer(Call& in, size_t number) {
  const size_t first = 3 * number - 1;
  if (number == 3 && !in.has(first)) return {};
  const int64_t bits = bits_of_layer(in, number);
  const Value codes = expert_codes(in, first, bits);
  const Value numbers = unpacked(codes, bits);
  require_rank(numbers, 3, 3, "the experts' weights");
  const auto by_block = [&](Value x) { return x.rank() == 2 ? insert_axis(x, 2) : x; };
  const Value scales = by_block(in[first + 1]);
  const Dim block = floor_div(numbers.size(2), scales.size(2));
  Value zeros = in.optional(10 + number);
  if (zeros) zeros = cast(by_block(slice(unpacked(zeros, bits), -1, 0, in[first + 1].size(-1))), scales.dtype());

  if (bits >= 4) {
    const WeightFormat format = {bits == 4 ? Encoding::int4 : Encoding::int8, block.constant()};
    return {zeros ? Values{codes, scales, zeros} : Values{codes, scales}, in.optional(first + 2), format};
  }
  const auto per_element = [&](Value x) { return repeated_by_block(x, 2, block, numbers.size(2)); };
  const Value zero = zeros ? per_element(zeros) : scalar(in.graph(), DType::f32, 1 << (bits - 1));
  return {{cast(dequantize(numbers, per_element(scales), zero), in[0].dtype())}, in.optional(first + 2)};
}

Value quantized_mixture_of_experts(Call& in) {
  const auto layer = [&](size_t number) { return quantized_expert_layer(in, number); };
  const Routing routing = route(in, in.has(14) ? at_least_f32(in[14]) : router_probabilities(in), in[5].size(0));
  return mix_chosen_experts(in, routing, layer(1), layer(2), layer(3));
}

constexpr Operator expert_table[] = {
    {"com.microsoft.MoE", mixture_of_experts, 8,
     "activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion swiglu_limit "
     "swiglu_limit_after_activation=0 use_sparse_mixer=0"},
    {"com.microsoft.QMoE", quantized_mixture_of_experts, 15,
     "accuracy_level activation_alpha activation_beta activation_type block_size expert_weight_bits "
     "fc1_expert_weight_bits fc2_expert_weight_bits fc3_expert_weight_bits k normalize_routing_weights quant_type=int "
     "swiglu_fusion swiglu_limit swiglu_limit_after_activation=0 use_sparse_mixer=0 weights_prepacked",
     "Weights of 4 and 8 bits stay packed. They may be laid out for onnxruntime's CPU or CUDA kernels. It "
     "heeds normalize_routing_weights=0, which onnxruntime's CPU kernel does not."},
};

}  // namespace

Operators expert_operators() { return expert_table; }

}  // namespace ingot::onnx
