#include "onnx/custom.hpp"

#include "graph/custom_operators.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// Packs each kind of attribute as an array.
struct AttributePacker {
  std::string& packed;
  std::string_view name;

  template <typename Items>
  void add(DType dtype, const Ints& shape, const Items& items) const {
    pack_attribute(packed, {name, dtype, shape, std::as_bytes(std::span(items))});
  }

  void operator()(int64_t value) const { add(DType::i64, {}, Ints{value}); }
  void operator()(double value) const { add(DType::f32, {}, std::vector{static_cast<float>(value)}); }
  void operator()(const std::string& value) const { add(DType::string, {}, value + '\0'); }
  void operator()(const Ints& values) const { add(DType::i64, {std::ssize(values)}, values); }
  void operator()(const std::vector<double>& values) const {
    add(DType::f32, {std::ssize(values)}, std::vector<float>(values.begin(), values.end()));
  }
  void operator()(const std::vector<std::string>& values) const {
    std::string joined;
    for (const std::string& value : values) joined += value + '\0';
    add(DType::string, {std::ssize(values)}, joined);
  }
  void operator()(const Tensor& value) const { add(value.dtype(), value.shape(), value.bytes()); }

  template <typename Other>
  void operator()(const Other& /*value*/) const {
    fail(Fault::unsupported, "the attribute {} is a graph or a type, which a custom operator cannot take", quote(name));
  }
};

}  // namespace

bool is_custom(const NodeDef& node) {
  const Operator* own = find_operator(node.domain, node.type);
  return (own == nullptr || own->is_plugin()) && find_custom_operator(node.domain, node.type);
}

Values import_custom(const NodeDef& node, Call& call) {
  const CustomOperatorPtr definition = find_custom_operator(node.domain, node.type);
  require(definition != nullptr, "its operator has just been unregistered");
  ops::Custom op = {.domain = node.domain, .type = node.type, .launches = definition->launches()};
  for (const auto& [name, value] : call.attributes()) std::visit(AttributePacker{op.attributes, name}, value);
  Values inputs;
  for (size_t i = 0; i < call.input_count(); ++i)
    inputs.push_back(call.has(i) ? call[i] : constant(call.graph(), Tensor()));
  definition->complete(op, inputs, call.output_count(), call.graph());
  return call.graph().add(op, std::move(inputs)).results();
}

}  // namespace ingot::onnx
