#include "onnx/call.hpp"

#include <algorithm>

#include "graph/ops/ordering.hpp"
#include "graph/strings.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {

Graph& Call::graph() const { return scope_->graph(); }

std::string Call::layer_name() const { return scope_->layer_name(*node_); }

Value Call::any(size_t position) const {
  require(has(position), "its input number {} is missing", position);
  return (*inputs_)[position];
}

Value Call::operator[](size_t position) const {
  const Value input = any(position);
  require(input.type().is_tensor(), "its input number {} must be a tensor, but is {}", position, input.type());
  if (input.dtype() == DType::string)
    fail(Fault::unsupported, "its input number {} cannot be strings; cast them to numbers first", position);
  return input;
}

Values Call::tensors(size_t first) const {
  Values values;
  for (size_t position = first; position < input_count(); ++position) values.push_back((*this)[position]);
  return values;
}

size_t Call::output_count() const { return node_->outputs.size(); }

bool Call::wants_output(size_t position) const {
  return position < output_count() && !node_->outputs[position].empty();
}

Attributes Call::attributes(std::initializer_list<std::string_view> names) const {
  Attributes chosen;
  for (const std::string_view name : names) {
    if (const auto found = attributes_->find(name); found != attributes_->end()) chosen.insert(*found);
  }
  return chosen;
}

template <typename T>
const T* Call::find(std::string_view name, std::string_view kind, bool required) const {
  const auto found = attributes_->find(name);
  if (found == attributes_->end()) {
    require(!required, "its attribute {} is missing", name);
    return nullptr;
  }
  const T* value = std::get_if<T>(&found->second);
  require(value != nullptr, "its attribute {} must be {}", name, kind);
  return value;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  const auto* value = find<int64_t>(name, "an integer", !otherwise);
  return value ? *value : otherwise.value_or(0);
}

double Call::number(std::string_view name, std::optional<double> otherwise) const {
  if (has(name) && std::holds_alternative<int64_t>(attributes_->find(name)->second)) {
    return static_cast<double>(integer(name));
  }
  const auto* value = find<double>(name, "a number", !otherwise);
  return value ? *value : otherwise.value_or(0);
}

Ints Call::integers(std::string_view name, const std::optional<Ints>& otherwise) const {
  const auto* value = find<Ints>(name, "a list of integers", !otherwise);
  return value ? *value : otherwise.value_or(Ints());
}

std::vector<double> Call::numbers(std::string_view name) const {
  if (!has(name)) return {};
  if (const auto* whole = std::get_if<Ints>(&attributes_->find(name)->second)) return {whole->begin(), whole->end()};
  return *find<std::vector<double>>(name, "a list of numbers", true);
}

std::vector<std::string> Call::words(std::string_view name) const {
  const auto* value = find<std::vector<std::string>>(name, "a list of strings", false);
  return value ? *value : std::vector<std::string>();
}

std::string Call::word(std::string_view name) const { return *find<std::string>(name, "a string", true); }

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name) || word(name).empty()) return *choices.begin();
  const auto* chosen = std::ranges::find(choices, word(name));
  require(chosen != choices.end(), "its attribute {} must be one of {}, but is {}", name, join(choices),
          quote(word(name)));
  return *chosen;
}

int64_t Call::axis(int rank, std::optional<int64_t> otherwise) const {
  return normalize_axis(integer("axis", otherwise), rank);
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && integer(name, 0) == 0 ? *otherwise : dtype_from_onnx(integer(name));
}

const Type& Call::type(std::string_view name) const { return *find<Type>(name, "a type", true); }

Tensor Call::tensor(std::string_view name) const {
  require(has(name), "its attribute {} is missing", name);
  const Attribute& value = attributes_->find(name)->second;
  if (const auto* one = std::get_if<int64_t>(&value)) return Tensor::from_integers(DType::i64, {}, {one, 1});
  if (const auto* one = std::get_if<double>(&value)) return Tensor::from_numbers(DType::f32, {}, {one, 1});
  if (const auto* all = std::get_if<Ints>(&value)) return Tensor::from_integers(DType::i64, {std::ssize(*all)}, *all);
  if (const auto* all = std::get_if<std::vector<double>>(&value)) {
    return Tensor::from_numbers(DType::f32, {std::ssize(*all)}, *all);
  }
  if (const auto* one = std::get_if<std::string>(&value)) return tensor_of({*one}, {});
  if (const auto* all = std::get_if<Strings>(&value)) return tensor_of(*all, {std::ssize(*all)});
  return *find<Tensor>(name, "a tensor", true);
}

const GraphDef& Call::body(std::string_view name) const {
  return **find<std::shared_ptr<const GraphDef>>(name, "a graph", true);
}

Value Call::input_or_attribute(size_t position, std::string_view name) const {
  return has(name) ? constant(graph(), tensor(name)) : optional(position);
}

std::optional<Tensor> Call::known(Value value) const { return scope_->session().knowledge.constant(value); }

Ints Call::fixed(Value value, std::string_view meaning) const {
  require(static_cast<bool>(value), "{} must be given", meaning);
  if (value.type().count() == 0) return {};
  const Tensor tensor = scope_->session().knowledge.fixed(value, meaning);
  Ints elements(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) elements[i] = tensor.integer(i);
  return elements;
}

Shape Call::sizes(Value value) const { return scope_->session().knowledge.sizes(value); }

Shape Call::signed_sizes(Value value) const {
  require(static_cast<bool>(value), "an attribute that gives sizes is missing");
  return scope_->session().knowledge.integers(value);
}

Value Call::true_places(Value mask) const {
  mask = flatten(mask);
  const Value slots = select(mask, running_sum(mask) - 1, -1);
  const Value room = filled(graph(), DType::i64, {size(total(mask))});
  return add_op(ops::Scatter{}, {room, slots, iota(graph(), mask.size(0))});
}

Dim Call::named(const Dim& size) const { return scope_->session().knowledge.named(graph(), size); }

void Call::add_condition(Condition condition) const {
  if (!condition.decided()) condition.meaning = text("{}: {}", describe(*node_), condition.meaning);
  graph().add_condition(std::move(condition));
}

void Call::require_equal(const Dim& a, const Dim& b, std::string_view meaning) const {
  add_condition({a, Condition::Relation::equal, b, std::string(meaning)});
}

void Call::require_at_most(const Dim& a, const Dim& b, std::string_view meaning) const {
  add_condition({a, Condition::Relation::at_most, b, std::string(meaning)});
}

}  // namespace ingot::onnx
