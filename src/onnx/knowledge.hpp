#pragma once

#include <array>
#include <set>
#include <string>
#include <unordered_map>

#include "graph/weights.hpp"

namespace ingot::onnx {

/// What is known of values' elements before a run. Many ONNX operators take sizes and axes as tensors, whereas core ops
/// hold them in fields: this turns the one into the other.
class Knowledge {
 public:
  /// By input.
  using Offers = std::unordered_map<const Node*, Tensor>;

  /// The elements, if they follow from constants and weights alone. Those weights are then frozen.
  std::optional<Tensor> constant(Value value);
  /// `value` as a Constant if it is small and cheap to compute, so that sizes made from it are tracked. Else itself.
  Value folded(Value value);
  /// The elements, which must follow from constants and from inputs that `offer` was called for.
  Tensor fixed(Value value, std::string_view meaning);
  /// The elements if the inputs are as offered, sizes too, and that is cheap to work out. Nothing holds a run to it.
  std::optional<Tensor> likely(Value value) const { return likely(value, offers_); }

  /// Notes that the graph serves only the runs in which `value` has these elements.
  void assume(Value value, Tensor elements) { assumptions_.emplace_back(value, std::move(elements)); }
  /// One that takes a run to know counts as holding.
  bool assumptions_hold(const Offers& inputs) const;

  /// Throws an error that offering the inputs would have avoided.
  [[noreturn]] void fail_for_want_of_inputs(const std::string& message);
  /// Whether a problem's message is that of such an error.
  bool is_for_want_of_inputs(std::string_view message) const;

  /// The elements of an integer tensor of fixed shape. Those that depend on data become symbols, bound while running.
  Shape sizes(Value value) { return elements(value, Sign::never_negative, 0); }
  /// The same for integers of either sign. Those that depend on data are clamped to the range of a symbol.
  Shape integers(Value value) { return elements(value, Sign::any, 0); }
  /// A plain symbol that is bound to `size` while running, unless that is a constant.
  Dim named(Graph& graph, const Dim& size);

  /// The same values, with the symbols of `size` fixed as the offered inputs have them. Each run is held to that.
  Values with_fixed_symbols(Values values, const Dim& size);

  /// Says that the model's inputs have these sizes.
  void add_input_sizes(const Shape& shape);
  /// What the caller says that an input will be.
  void offer(Value input, Tensor value) { offers_.emplace(input.node, std::move(value)); }
  /// Says that an input of a nested graph is always this value of the graph around it.
  void alias(Value input, Value outer) { aliases_.emplace(input.node, outer); }

  /// The weights whose elements have shaped the graph, and which therefore cannot be refitted.
  const NamedTensors& frozen_weights() const { return frozen_weights_; }

  /// Keeps `fresh_name` away from a name that the model uses.
  void reserve_name(const std::string& name) { names_.insert(name); }
  std::string fresh_name(const std::string& stem);
  Dim fresh_size(const std::string& stem = "size") { return Dim::symbol(fresh_name(stem)); }

 private:
  enum class Sign : uint8_t { never_negative, any };
  enum class Constancy : uint8_t { cheap, costly, variable };

  using Tensors = std::vector<Tensor>;
  using Evaluator = std::function<Tensors(const Node& node, const Tensors& operands)>;

  Constancy constancy(Value value);
  std::optional<Tensor> likely(Value value, const Offers& offers) const;
  Tensor evaluate_with(Value value, const Evaluator& evaluator) const;
  Tensor evaluate(Value value, std::string_view meaning);
  Tensor take_offer(const Node& input, std::string_view meaning);
  int64_t offered_size(Graph& graph, const Dim& size, const std::string& meaning);
  Shape elements(Value value, Sign sign, int depth);
  Shape bind(Value value, Sign sign);

  /// By node id, as far as it has been asked.
  std::unordered_map<const Graph*, std::vector<Constancy>> constancy_;
  Offers offers_;
  std::vector<std::pair<Value, Tensor>> assumptions_;
  std::set<std::string> wants_;
  std::unordered_map<const Node*, Value> aliases_;
  std::array<std::unordered_map<Value, Shape>, 2> bound_;
  NamedTensors frozen_weights_;
  std::set<std::string> names_;
  std::set<std::string> input_symbols_;
  int64_t fresh_count_ = 0;
};

}  // namespace ingot::onnx
