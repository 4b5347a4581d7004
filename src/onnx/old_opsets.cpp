#include "onnx/old_opsets.hpp"

#include <algorithm>

namespace ingot::onnx {
namespace {

bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

void rename_attribute(Attributes& attributes, const std::string& from, const std::string& to) {
  if (auto entry = attributes.extract(from)) attributes[to] = std::move(entry.mapped());
}

/// The second operand's axes matched the first's from `axis` on, where NumPy's rule matches the last ones.
void upgrade_broadcast(Call& in, Values& inputs, Attributes& attributes) {
  if (in.flag("broadcast") && in.has("axis") && in[1].type().count() != 1) {
    const int64_t missing = in[0].rank() - in.axis(in[0].rank()) - in[1].rank();
    require(missing >= 0, "{} does not fit in {} from axis {}", in[1].type(), in[0].type(), in.integer("axis"));
    inputs[1] = reshape(in[1], joined(in[1].shape(), Shape(missing, 1)));
  }
  attributes.erase("axis");
  attributes.erase("broadcast");
}

/// Cast named its type as TensorProto.DataType does.
int64_t element_number(const std::string& name) {
  constexpr std::string_view names[] = {"UNDEFINED", "FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32",
                                        "INT64",     "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  const auto* found = std::ranges::find(names, name);
  require(found != std::end(names), "there is no element type {}", quote(name));
  return found - names;
}

/// Tile took a count and the one axis to repeat.
void upgrade_tile(Call& in, Values& inputs) {
  Shape repeats(in[0].rank(), 1);
  repeats[normalize_axis(in.fixed(as_scalar(in[2]), "the axis")[0], in[0].rank())] = in.size(cast(in[1], DType::i64));
  inputs = {in[0], sizes(in.graph(), repeats, {in[0].rank()})};
}

}  // namespace

void upgrade_old_node(Call& in, std::string_view type, Values& inputs, Attributes& attributes) {
  // This was a hint for reusing memory.
  attributes.erase("consumed_inputs");
  if (is_one_of(type, {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"})) {
    upgrade_broadcast(in, inputs, attributes);
  } else if (type == "Gemm") {
    attributes.erase("broadcast");
  } else if (is_one_of(type, {"BatchNormalization", "Dropout"})) {
    // Exporters left is_test at 0 in models for inference, and from opset 7 only the outputs tell training apart.
    attributes.erase("is_test");
  } else if (is_one_of(type, {"GRU", "LSTM", "RNN"})) {
    attributes.erase("output_sequence");
  } else if (type == "Cast" && in.has("to") && std::holds_alternative<std::string>(attributes.at("to"))) {
    attributes["to"] = element_number(in.word("to"));
  } else if (type == "Concat") {
    attributes.emplace("axis", int64_t{1});
  } else if (type == "Pad") {
    rename_attribute(attributes, "paddings", "pads");
  } else if (type == "Reshape" && in.has("shape")) {
    inputs = {in.any(0), in.input_or_attribute(1, "shape")};
    attributes.erase("shape");
  } else if (type == "Split" && in.has(1)) {
    inputs[1] = cast(in[1], DType::i64);
  } else if (type == "Tile" && in.has(2)) {
    upgrade_tile(in, inputs);
  } else if (type == "Upsample" && in.has("height_scale")) {
    attributes["scales"] = std::vector<double>{1, 1, in.number("height_scale"), in.number("width_scale")};
    attributes.erase("height_scale");
    attributes.erase("width_scale");
  }
}

}  // namespace ingot::onnx
