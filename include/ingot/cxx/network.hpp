// Networks, from ONNX or node by node. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_NETWORK_HPP
#define INGOT_CXX_NETWORK_HPP

#include <ingot/cxx/tensor.hpp>
#include <initializer_list>

namespace ingot {
inline namespace v1 {

/// A value of a network, or an input or output of an engine. It keeps its owner alive.
class Value {
 public:
  /// An optional input that is left out.
  Value() = default;
  Value(const std::shared_ptr<const void>& owner, const ingot_value* handle) : handle_(owner, handle) {}

  std::string name() const { return handle_ ? ingot_value_name(handle()) : ""; }
  DataType type() const { return ingot_value_dtype(handle()); }
  /// Each size is a number or INGOT_DYNAMIC.
  Shape shape() const {
    const int64_t* sizes = ingot_value_shape(handle());
    return {sizes, sizes + ingot_value_rank(handle())};
  }
  /// As {"batch", "3"}.
  std::vector<std::string> shape_text() const {
    std::vector<std::string> sizes(ingot_value_rank(handle()));
    for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = ingot_value_size_text(handle(), axis);
    return sizes;
  }
  /// No tensor unless the value is a constant. Do not write to its elements.
  Tensor constant() const {
    ingot_tensor* tensor = detail::make(ingot_tensor_destroy, ingot_value_constant, handle()).release();
    return tensor ? Tensor(tensor) : Tensor();
  }

  const ingot_value* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<const ingot_value> handle_;
};

namespace detail {

template <typename Owner>
std::vector<Value> values(const std::shared_ptr<Owner>& owner, const ingot_value* (*at)(const Owner*, size_t)) {
  std::vector<Value> result;
  while (const ingot_value* value = at(owner.get(), result.size())) result.emplace_back(owner, value);
  return result;
}

}  // namespace detail

/// One size of a network's input: a number, or the name of a dynamic size.
struct Size {
  template <typename Integer, typename = typename std::enable_if<std::is_convertible<Integer, int64_t>::value>::type>
  Size(Integer size) : value(static_cast<int64_t>(size)) {}
  Size(const char* symbol) : name(symbol) {}
  Size(std::string symbol) : name(std::move(symbol)) {}

  int64_t value = INGOT_DYNAMIC;
  std::string name;
};

/// An attribute of an ONNX operator: {"axis", 1}, {"mode", "linear"}, {"strides", {2, 2}}.
class Attribute {
 public:
  /// `value` is a number, a string, a Tensor, or a vector of numbers or strings.
  template <typename T>
  Attribute(const std::string& name, T value)
      : apply_([name, value](ingot_node* node) { return set(node, name.c_str(), static_cast<Wide<T>>(value)); }) {}
  template <typename T>
  Attribute(const std::string& name, std::initializer_list<T> values) : Attribute(name, std::vector<T>(values)) {}

  void apply_to(ingot_node* node) const { detail::check(apply_(node)); }

 private:
  template <typename T>
  using Wide = typename std::conditional<
      std::is_floating_point<T>::value, double,
      typename std::conditional<std::is_convertible<T, int64_t>::value, int64_t, T>::type>::type;

  static ingot_status set(ingot_node* node, const char* name, int64_t value) {
    return ingot_node_set_int(node, name, value);
  }
  static ingot_status set(ingot_node* node, const char* name, double value) {
    return ingot_node_set_float(node, name, value);
  }
  static ingot_status set(ingot_node* node, const char* name, const std::string& value) {
    return ingot_node_set_string(node, name, value.c_str());
  }
  static ingot_status set(ingot_node* node, const char* name, const Tensor& value) {
    return ingot_node_set_tensor(node, name, value.handle());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<int64_t>& values) {
    return ingot_node_set_ints(node, name, values.data(), values.size());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<double>& values) {
    return ingot_node_set_floats(node, name, values.data(), values.size());
  }
  static ingot_status set(ingot_node* node, const char* name, const std::vector<std::string>& values) {
    std::vector<const char*> strings;
    strings.reserve(values.size());
    for (const std::string& value : values) strings.push_back(value.c_str());
    return ingot_node_set_strings(node, name, strings.data(), strings.size());
  }
  template <typename T>
  static ingot_status set(ingot_node* node, const char* name, const std::vector<T>& values) {
    using Element = typename std::conditional<std::is_arithmetic<T>::value, Wide<T>, std::string>::type;
    return set(node, name, std::vector<Element>(values.begin(), values.end()));
  }

  std::function<ingot_status(ingot_node*)> apply_;
};

/// An operator in full, for when Network::add's short form does not say enough.
class Node {
 public:
  explicit Node(const std::string& type, const std::vector<Attribute>& attributes = {})
      : handle_(detail::make(ingot_node_destroy, ingot_node_create, type.c_str())) {
    for (const Attribute& attribute : attributes) attribute.apply_to(handle_.get());
  }

  Node& name(const std::string& name) {
    detail::check(ingot_node_set_name(handle_.get(), name.c_str()));
    return *this;
  }
  Node& opset(const std::string& domain, int64_t version) {
    detail::check(ingot_node_set_opset(handle_.get(), domain.c_str(), version));
    return *this;
  }

  const ingot_node* handle() const { return handle_.get(); }

 private:
  detail::Owned<ingot_node> handle_;
};

/// Copies refer to the same network.
class Network {
 public:
  Network() : handle_(detail::make(ingot_network_destroy, ingot_network_create)) {}

  static Network from_file(const std::string& path) {
    Network network;
    network.parse_file(path);
    return network;
  }

  void parse_file(const std::string& path) { detail::check(ingot_network_parse_file(handle(), path.c_str())); }
  void parse_memory(const void* data, size_t size, const std::string& folder = "") {
    detail::check(ingot_network_parse_memory(handle(), data, size, folder.c_str()));
  }
  void fix_input(const std::string& name, const Tensor& tensor) {
    detail::check(ingot_network_fix_input(handle(), name.c_str(), tensor.handle()));
  }
  void fix_rank(const std::string& name, size_t rank) {
    detail::check(ingot_network_fix_rank(handle(), name.c_str(), rank));
  }
  void allow_late_planning() { detail::check(ingot_network_allow_late_planning(handle())); }
  void connect(const std::vector<Value>& inputs) {
    detail::check(ingot_network_connect(handle(), detail::handles(inputs).data(), inputs.size()));
  }
  void allow_out_of_range_indices() { detail::check(ingot_network_allow_out_of_range_indices(handle())); }
  void make_refittable() { detail::check(ingot_network_make_refittable(handle(), nullptr)); }
  void make_refittable(const std::string& pattern) {
    detail::check(ingot_network_make_refittable(handle(), pattern.c_str()));
  }

  Value add_input(const std::string& name, DataType type, const std::vector<Size>& sizes) {
    Shape shape;
    std::vector<const char*> names;
    for (const Size& size : sizes) {
      shape.push_back(size.value);
      names.push_back(size.name.c_str());
    }
    return value_from(ingot_network_add_input, name.c_str(), type, shape.data(), names.data(), shape.size());
  }
  Value add_constant(const Tensor& tensor, const std::string& name = "") {
    return value_from(ingot_network_add_constant, name.c_str(), tensor.handle());
  }
  Value add_weight(const std::string& name, const Tensor& tensor) {
    return value_from(ingot_network_add_weight, name.c_str(), tensor.handle());
  }
  /// Adds an ONNX operator and returns its first result.
  Value add(const std::string& type, const std::vector<Value>& inputs, const std::vector<Attribute>& attributes = {}) {
    return add(Node(type, attributes), inputs, 1).front();
  }
  std::vector<Value> add(const Node& node, const std::vector<Value>& inputs, size_t output_count) {
    std::vector<const ingot_value*> outputs(output_count);
    detail::check(ingot_network_add_node(handle(), node.handle(), detail::handles(inputs).data(), inputs.size(),
                                         outputs.data(), output_count));
    std::vector<Value> results;
    results.reserve(output_count);
    for (const ingot_value* output : outputs) results.emplace_back(handle_, output);
    return results;
  }
  void add_output(const std::string& name, const Value& value) {
    detail::check(ingot_network_add_output(handle(), name.c_str(), value.handle()));
  }

  void name_value(const std::string& name, const Value& value) {
    detail::check(ingot_network_name_value(handle(), name.c_str(), value.handle()));
  }

  Value find(const std::string& name) { return value_from(ingot_network_find, name.c_str()); }
  std::vector<std::string> result_names() const {
    std::vector<std::string> names(ingot_network_result_count(handle()));
    for (size_t index = 0; index < names.size(); ++index) names[index] = ingot_network_result_name(handle(), index);
    return names;
  }
  std::vector<Value> inputs() const { return detail::values(handle_, ingot_network_input); }
  std::vector<Value> outputs() const { return detail::values(handle_, ingot_network_output); }
  std::string describe() const { return detail::make_string(ingot_network_describe, handle()); }
  std::string describe_nodes() const { return detail::make_string(ingot_network_describe_nodes, handle()); }

  ingot_network* handle() const { return handle_.get(); }

 private:
  template <typename Function, typename... Arguments>
  Value value_from(Function function, Arguments... arguments) {
    const ingot_value* value = nullptr;
    detail::check(function(handle(), arguments..., &value));
    return {handle_, value};
  }

  std::shared_ptr<ingot_network> handle_;
};

}  // namespace v1
}  // namespace ingot

#endif
