#include "onnx/activations.hpp"

#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value import_relu(Call& in) { return relu(in[0]); }
Value import_leaky_relu(Call& in) { return leaky_relu(in[0], in.number("alpha", 0.01)); }
Value import_thresholded_relu(Call& in) { return thresholded_relu(in[0], in.number("alpha", 1)); }
Value import_elu(Call& in) { return elu(in[0], in.number("alpha", 1)); }
Value import_softplus(Call& in) { return softplus(in[0]); }
Value import_softsign(Call& in) { return softsign(in[0]); }
Value import_hard_sigmoid(Call& in) { return hard_sigmoid(in[0], in.number("alpha", 0.2), in.number("beta", 0.5)); }
Value hard_swish(Call& in) { return in[0] * hard_sigmoid(in[0], 1.0 / 6, 0.5); }
Value mish(Call& in) { return in[0] * tanh(softplus(in[0])); }
Value swish(Call& in) { return in[0] * sigmoid(in[0] * in.number("alpha", 1)); }

/// Before opset 7 a vector of slopes lay along the channels.
Value prelu(Call& in) {
  const bool is_per_channel = in.opset() < 7 && in[1].rank() == 1 && in[0].rank() > 1;
  return leaky_relu(in[0], is_per_channel ? along(in[1], 1, in[0].rank()) : in[1]);
}

Value selu(Call& in) {
  return elu(in[0], in.number("alpha", 1.67326319217681884765625)) * in.number("gamma", 1.05070102214813232421875);
}

Value celu(Call& in) {
  const double alpha = in.number("alpha", 1);
  return relu(in[0]) + minimum(apply(Function::expm1, {in[0] / alpha}) * alpha, 0);
}

Value gelu(Call& in) {
  return apply(in.choice("approximate", {"none", "tanh"}) == "tanh" ? Function::gelu_tanh : Function::gelu, {in[0]});
}

template <Value (*activation)(Call&)>
Value gated(Call& in) {
  return activation(in) * with_shape(in[1], in[0].shape());
}

Value shrink(Call& in) {
  const Value x = at_least_f32(in[0]);
  const double bias = in.number("bias", 0);
  const double threshold = in.number("lambd", 0.5);
  return cast(select(less(x, -threshold), x + bias, select(less(threshold, x), x - bias, 0)), in[0].dtype());
}

constexpr Operator activation_table[] = {
    {"Celu", celu, 1, "alpha"},
    {"Elu", import_elu, 1, "alpha"},
    {"GeGLU", gated<gelu>, 2, "approximate"},
    {"Gelu", gelu, 1, "approximate"},
    {"HardSigmoid", import_hard_sigmoid, 1, "alpha beta"},
    {"HardSwish", hard_swish, 1},
    {"LeakyRelu", import_leaky_relu, 1, "alpha"},
    {"Mish", mish, 1},
    {"PRelu", prelu, 2},
    {"Relu", import_relu, 1},
    {"Selu", selu, 1, "alpha gamma"},
    {"Shrink", shrink, 1, "bias lambd"},
    {"Softplus", import_softplus, 1},
    {"Softsign", import_softsign, 1},
    {"SwiGLU", gated<swish>, 2, "alpha"},
    {"Swish", swish, 1, "alpha"},
    {"ThresholdedRelu", import_thresholded_relu, 1, "alpha"},
};

}  // namespace

Operators activation_operators() { return activation_table; }

}  // namespace ingot::onnx
