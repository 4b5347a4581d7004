#include "onnx/activations.hpp"
#include "onnx/operators.hpp"
#include "onnx/sliding.hpp"

// The experimental operators that ONNX withdrew in opset 10. Models from Core ML, Caffe2 and CNTK still have them.
namespace ingot::onnx {
namespace {

Value affine(Call& in) { return in[0] * in.number("alpha", 1) + in.number("beta", 0); }
Value scale_elements(Call& in) { return in[0] * in.number("scale", 1); }
Value scaled_tanh(Call& in) { return tanh(in[0] * in.number("beta")) * in.number("alpha"); }
Value parametric_softplus(Call& in) { return softplus(in[0] * in.number("beta")) * in.number("alpha"); }
Values dynamic_slice(Call& in) { return import_as(in, "Slice", in.inputs()); }

Value image_scaler(Call& in) {
  const Value scaled = scale_elements(in);
  if (in.numbers("bias").empty()) return scaled;
  return scaled + along(cast(constant(in.graph(), in.tensor("bias")), scaled.dtype()), 1, scaled.rank());
}

/// The border is left, top, right and bottom. If there is a "scale", it is the height and the width to keep.
Value crop(Call& in) {
  Value x = in[0];
  require_rank(x, 4, 4, "the input");
  const Ints border = per_axis(in, "border", 4, 0);
  const Ints kept = per_axis(in, "scale", 2, -1);
  for (int axis = 0; axis < 2; ++axis) {
    const Dim start = border[1 - axis];
    x = slice(x, axis + 2, start, kept[axis] < 0 ? x.size(axis + 2) - start - border[3 - axis] : kept[axis]);
  }
  return x;
}

Shape shape_to_fill(Call& in) {
  if (!in.has(0)) return to_shape(in.integers("shape", Ints()));
  const Shape leading = in.flag("input_as_shape") ? in.sizes(cast(in[0], DType::i64)) : in[0].shape();
  return joined(leading, to_shape(in.integers("extra_shape", Ints())));
}

Value constant_fill(Call& in) {
  return filled(in.graph(), in.dtype("dtype", DType::f32), shape_to_fill(in), in.number("value", 0));
}

Value given_tensor_fill(Call& in) { return reshape(constant(in.graph(), in.tensor("values")), shape_to_fill(in)); }

constexpr std::string_view withdrawn = "Withdrawn from ONNX.";

constexpr Operator experimental_table[] = {
    {"Affine", affine, 1, "alpha beta", withdrawn},
    {"ConstantFill", constant_fill, 1, "dtype extra_shape input_as_shape shape value", withdrawn},
    {"Crop", crop, 1, "border scale", withdrawn},
    {"DynamicSlice", dynamic_slice, 4, "", withdrawn},
    {"GivenTensorFill", given_tensor_fill, 1, "extra_shape input_as_shape shape values", withdrawn},
    {"ImageScaler", image_scaler, 1, "bias scale", withdrawn},
    {"ParametricSoftplus", parametric_softplus, 1, "alpha beta", withdrawn},
    {"Scale", scale_elements, 1, "scale", withdrawn},
    {"ScaledTanh", scaled_tanh, 1, "alpha beta", withdrawn},
};

}  // namespace

Operators experimental_operators() { return experimental_table; }

}  // namespace ingot::onnx
