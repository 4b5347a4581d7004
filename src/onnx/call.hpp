#pragma once

#include <initializer_list>
#include <optional>

#include "onnx/arithmetic.hpp"
#include "onnx/attribute.hpp"

namespace ingot::onnx {

class Scope;
struct NodeDef;

/// One use of an ONNX operator, as its importer sees it. Whatever is asked for without a default must be there.
class Call {
 public:
  Call(Scope& scope, const NodeDef& node, const Values& inputs, const Attributes& attributes, int64_t opset)
      : scope_(&scope), node_(&node), inputs_(&inputs), attributes_(&attributes), opset_(opset) {}

  Scope& scope() const { return *scope_; }
  Graph& graph() const;
  int64_t opset() const { return opset_; }
  /// The node's name, for origins.
  std::string layer_name() const;
  /// The same call, adding its nodes and conditions to a nested graph. Its inputs must be captured there.
  Call inside(Scope& nested) const { return {nested, *node_, *inputs_, *attributes_, opset_}; }
  /// The same call on other inputs, which outlive it.
  Call with_inputs(const Values& inputs) const { return {*scope_, *node_, inputs, *attributes_, opset_}; }
  /// The same node, spelled in another way.
  Call respelled(const Values& inputs, const Attributes& attributes, int64_t opset) const {
    return {*scope_, *node_, inputs, attributes, opset};
  }

  /// An input that is a tensor of numbers.
  Value operator[](size_t position) const;
  /// The same, or null if it is left out.
  Value optional(size_t position) const { return has(position) ? (*this)[position] : Value(); }
  bool has(size_t position) const { return position < inputs_->size() && (*inputs_)[position]; }
  /// An input that may also be strings, a sequence or an optional.
  Value any(size_t position) const;
  /// Null where one is left out.
  const Values& inputs() const { return *inputs_; }
  /// The inputs from `first` on, which are all tensors.
  Values tensors(size_t first = 0) const;
  size_t input_count() const { return inputs_->size(); }
  size_t output_count() const;
  bool wants_output(size_t position) const;

  const Attributes& attributes() const { return *attributes_; }
  /// Those of these names that the node has.
  Attributes attributes(std::initializer_list<std::string_view> names) const;
  bool has(std::string_view name) const { return attributes_->contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  double number(std::string_view name, std::optional<double> otherwise = {}) const;
  Ints integers(std::string_view name, const std::optional<Ints>& otherwise = {}) const;
  /// Empty if it is left out, as is `words`.
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::string> words(std::string_view name) const;
  std::string word(std::string_view name) const;
  /// One of `choices`, the first being the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// The attribute "axis", checked and counted from 0.
  int64_t axis(int rank, std::optional<int64_t> otherwise = {}) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  const Type& type(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const GraphDef& body(std::string_view name) const;

  /// What was an attribute in older opsets and is now an input. Null if it is neither.
  Value input_or_attribute(size_t position, std::string_view name) const;

  /// As in Knowledge.
  std::optional<Tensor> known(Value value) const;
  Ints fixed(Value value, std::string_view meaning) const;
  Shape sizes(Value value) const;
  Shape signed_sizes(Value value) const;
  Dim size(Value value) const { return sizes(as_scalar(value))[0]; }
  /// Where in the flattened `mask` its true elements are. How many there are is a size that is bound while running.
  Value true_places(Value mask) const;
  /// A plain symbol that is bound to a tangled size while running.
  Dim named(const Dim& size) const;

  /// Checked now if it can be, and otherwise when the sizes are known.
  void require_equal(const Dim& a, const Dim& b, std::string_view meaning) const;
  void require_at_most(const Dim& a, const Dim& b, std::string_view meaning) const;

 private:
  template <typename T>
  const T* find(std::string_view name, std::string_view kind, bool required) const;
  void add_condition(Condition condition) const;

  Scope* scope_;
  const NodeDef* node_;
  const Values* inputs_;
  const Attributes* attributes_;
  int64_t opset_;
};

}  // namespace ingot::onnx
