#include "devices/cases.hpp"

#include <cmath>

#include "graph/half.hpp"

namespace ingot::cases {

Tensor Model::random(DType dtype, const Ints& shape, double low, double high) {
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double fraction = static_cast<double>(generator_() >> 11) * 0x1p-53;
    if (is_float(dtype)) {
      tensor.set_number(i, from_f16(to_f16(static_cast<float>(low + fraction * (high - low)))));
    } else {
      tensor.set_number(i, std::floor(low + fraction * (high - low + 1)));
    }
  }
  return tensor;
}

Value Model::input(Shape shape, DType dtype, double low, double high) {
  ranges_.emplace_back(low, high);
  return network_.add_input(text("x{}", ranges_.size()), {dtype, std::move(shape)});
}

Value Model::weights(const Ints& shape, int64_t fan_in) {
  const double limit = std::sqrt(3.0 / static_cast<double>(fan_in));
  const Tensor values = random(DType::f32, shape, -limit, limit);
  // Digits that f16 and TF32 do not have show up a kernel that drops them in FP32.
  for (float& value : values.elements<float>()) value *= 1.0003F;
  return network_.add_constant("", values);
}

Value Model::integers(const Ints& values) {
  return network_.add_constant("", Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
}

Value Model::integer(int64_t value) {
  return network_.add_constant("", Tensor::from_integers(DType::i64, {}, {&value, 1}));
}

Value Model::numbers(const std::vector<double>& values) {
  return network_.add_constant("", Tensor::from_numbers(DType::f32, {std::ssize(values)}, values));
}

Value Model::number(double value) {
  return network_.add_constant("", Tensor::from_numbers(DType::f32, {}, {&value, 1}));
}

Value Model::op(const std::string& type, const Values& inputs, const Attributes& attributes) {
  return network_.add(type, inputs, attributes).front();
}

void Model::output(const std::string& type, const Values& inputs, const Attributes& attributes, size_t count) {
  for (const Value result : network_.add(type, inputs, attributes, {.outputs = count})) output(result);
}

void Model::output(Value value) { network_.mark_output(text("y{}", network_.outputs().size()), value); }

std::vector<Tensor> Model::make_inputs(const Bindings& sizes) {
  std::vector<Tensor> inputs;
  for (const Value input : network_.inputs()) {
    const auto [low, high] = ranges_[inputs.size()];
    inputs.push_back(random(input.dtype(), evaluate(input.shape(), sizes), low, high));
  }
  return inputs;
}

Cases all_cases() {
  Cases all;
  for (const Cases& family : {light_cases(), matrix_cases(), rare_cases()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace ingot::cases
