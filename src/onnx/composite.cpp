#include "onnx/composite.hpp"

#include <algorithm>
#include <utility>
#include "onnx/model.hpp"

namespace ingot::onnx {
namespace {

/// The inputs are an optional's contents and presence, a listed sequence's items, or a packed one's two parts.
struct Composite {
  static constexpr std::string_view name = "composite";
  static constexpr Role role = Role::control;
  Type type;
  int64_t ranks = 0;
  bool is_listed = false;

  Fields fields() { return {{1, "type", &type}, {2, "ranks", &ranks}, {3, "is_listed", &is_listed}}; }
  Types infer(const Operands& /*in*/) const { return {type}; }
};

Value make_composite(Graph& graph, const Form& form, const Values& inputs, bool is_listed = false) {
  return graph.add(Composite{form.type, static_cast<int64_t>(form.ranks), is_listed}, inputs).result();
}

bool is_sequence(const Form& form) { return form.type.kind == Type::Kind::sequence; }

Form required(Form form) {
  form.type.optional = false;
  return form;
}

Form as_items(Form form) {
  form.type.kind = Type::Kind::sequence;
  return form;
}

/// What stands in for the contents of an optional that has none.
Value placeholder(Graph& graph, const Form& form) {
  if (is_sequence(form)) return make_sequence(graph, form.type.dtype, {});
  Shape shape = form.type.shape;
  std::ranges::replace(shape, Dim(differs), Dim(0));
  return filled(graph, form.type.dtype, shape);
}

Dim position_from_front(Call& in, const Dim& position, const Dim& length, const Dim& end) {
  const Dim from_front = position + min(max(-position, 0), 1) * length;
  for (const auto& [low, high] : {std::pair(Dim(0), from_front), std::pair(from_front + 1, end)}) {
    in.require_at_most(low, high, "the position must lie inside the sequence");
  }
  return from_front;
}

/// Along the first axis, puts `middle` in place of what lies from `start` to `end`. `middle` may be null.
Value spliced(Value x, const Dim& start, const Dim& end, Value middle) {
  Values parts = {slice(x, 0, 0, start), middle, slice(x, 0, end, x.size(0) - end)};
  std::erase_if(parts, [](Value part) { return !part || part.size(0) == 0; });
  return parts.empty() ? slice(x, 0, 0, 0) : concat(parts, 0);
}

}  // namespace

Form form_of(Value value) {
  const auto* composite = value.as<Composite>();
  return {value.type(), composite ? static_cast<Form::Ranks>(composite->ranks) : Form::Ranks::one};
}

Form declared_form(const ValueDef& value) {
  Form form = {{dtype_from_onnx(value.element), value.shape.value_or(Shape()), value.kind, value.optional},
               value.shape ? Form::Ranks::one : Form::Ranks::several};
  if (form.type.dtype == DType::string) form.type.shape.emplace_back(differs);
  // In a sequence, a named size may differ from item to item.
  for (Dim& size : form.type.shape) {
    if (value.kind == Type::Kind::sequence && !size.is_constant()) size = differs;
  }
  return form;
}

Form merged(Form a, const Form& b) {
  require(a.type.dtype == b.type.dtype && a.type.kind == b.type.kind, "a value cannot be both {} and {}", a.type,
          b.type);
  a.type.optional |= b.type.optional;
  if (b.ranks == Form::Ranks::none) return a;
  if (a.ranks == Form::Ranks::none) return {{a.type.dtype, b.type.shape, a.type.kind, a.type.optional}, b.ranks};
  if (a.ranks == Form::Ranks::several || b.ranks == Form::Ranks::several || a.type.rank() != b.type.rank()) {
    if (!is_sequence(a))
      fail(Fault::unsupported,
           "a value's rank must not vary, but it is both {} and {}; reshape it to one rank in the model", a.type,
           b.type);
    a.type.shape.clear();
    a.ranks = Form::Ranks::several;
  }
  for (int axis = 0; axis < a.type.rank(); ++axis) {
    if (a.type.shape[axis] != b.type.shape[axis]) a.type.shape[axis] = differs;
  }
  return a;
}

Form without(Form form, const std::set<std::string>& symbols) {
  for (Dim& size : form.type.shape) {
    std::set<std::string> names;
    size.collect_symbols(names);
    if (std::ranges::any_of(names, [&](const std::string& name) { return symbols.contains(name); })) size = differs;
  }
  return form;
}

Types part_types(const Form& form) {
  const DType dtype = form.type.dtype;
  Types types = is_sequence(form) ? Types{{dtype, {differs}}, {DType::i64, {differs, most_item_axes}}}
                                  : Types{{dtype, form.type.shape}};
  if (form.type.optional) types.push_back({DType::boolean, {}});
  return types;
}

std::vector<std::string_view> part_suffixes(const Form& form) {
  std::vector<std::string_view> suffixes = {""};
  if (is_sequence(form)) suffixes.emplace_back(".shapes");
  if (form.type.optional) suffixes.emplace_back(".present");
  return suffixes;
}

Values parts_of(Value value, const Form& form) {
  const bool has_contents = form_of(value).ranks != Form::Ranks::none;
  const Value contents = has_contents ? contents_of(value) : placeholder(graph_of(value), form);
  Values parts = {contents};
  if (is_sequence(form)) {
    const Packed packed = Packed::of(contents);
    parts = {packed.elements, packed.shapes};
  }
  if (form.type.optional) parts.push_back(is_present(value));
  return parts;
}

Value from_parts(const Form& form, std::span<const Value> parts) {
  const Value contents = is_sequence(form) ? Packed{required(form), parts[0], parts[1]}.sequence() : parts[0];
  return form.type.optional ? make_composite(graph_of(contents), form, {contents, parts.back()}) : contents;
}

Value make_optional(Value contents) {
  Form form = form_of(contents);
  require(!std::exchange(form.type.optional, true), "an optional cannot hold another");
  return make_composite(graph_of(contents), form, {contents, is_present(contents)});
}

Value absent(Graph& graph, const Type& type) {
  const Form form = {{type.dtype, {}, type.kind, true}, Form::Ranks::none};
  return make_composite(graph, form, {placeholder(graph, {type}), scalar(graph, DType::boolean, 0)});
}

Value is_present(Value value) {
  return value.type().optional ? value.input(1) : scalar(graph_of(value), DType::boolean, 1);
}

Value contents_of(Value value) { return value.type().optional ? value.input(0) : value; }

Value make_sequence(Graph& graph, DType dtype, const Values& items) {
  Form form = as_items({{dtype}, Form::Ranks::none});
  for (const Value item : items) {
    require(item.type().is_tensor(), "a sequence must hold tensors, not {}", item.type());
    form = merged(form, as_items(form_of(item)));
  }
  return make_composite(graph, form, items, true);
}

std::optional<Values> listed_items(Value sequence) {
  require(sequence.type().kind == Type::Kind::sequence && !sequence.type().optional,
          "expected a sequence, but found {}", sequence.type());
  return sequence.as<Composite>()->is_listed ? std::optional(sequence.node->inputs) : std::nullopt;
}

Packed Packed::of(Value sequence) {
  const std::optional<Values> items = listed_items(sequence);
  if (!items) return {form_of(sequence), sequence.input(0), sequence.input(1)};
  Graph& graph = graph_of(sequence);
  if (items->empty()) {
    return {form_of(sequence), constant(graph, Tensor(sequence.dtype(), {0})), sizes(graph, {}, {0, most_item_axes})};
  }
  Values elements;
  Values rows;
  for (const Value item : *items) {
    elements.push_back(flatten(item));
    rows.push_back(shape_row(graph, item.shape()));
  }
  return {form_of(sequence), concat(elements, 0), concat(rows, 0)};
}

Value Packed::sequence() const { return make_composite(graph_of(elements), form, {elements, shapes}); }

Value Packed::elements_before(const Dim& position) const {
  return total(reduce(Reduction::product, abs(slice(shapes, 0, 0, position)), {1}));
}

Value shape_row(Graph& graph, Shape shape) {
  if (std::ssize(shape) > most_item_axes) {
    fail(Fault::unsupported, "a sequence's items may have {} axes, but one has {}; merge some with a Reshape",
         most_item_axes, shape.size());
  }
  shape.resize(most_item_axes, -1);
  return sizes(graph, shape, {1, most_item_axes});
}

Dim length_of(Value sequence) {
  const std::optional<Values> items = listed_items(sequence);
  return items ? std::ssize(*items) : Packed::of(sequence).length();
}

Value item_at(Call& in, Value sequence, const Dim& position) {
  const Dim index = position_from_front(in, position, length_of(sequence), length_of(sequence));
  if (const auto items = listed_items(sequence); items && index.is_constant()) return (*items)[index.constant()];
  const Packed packed = Packed::of(sequence);
  if (packed.form.ranks != Form::Ranks::one) {
    fail(Fault::unsupported,
         "to take an item while running, the sequence's items must have one known rank; give their shape in the model");
  }
  Shape shape = packed.form.type.shape;
  const Value row = abs(pick(packed.shapes, 0, index));
  // Summing the earlier items' sizes would make a loop over the sequence quadratic.
  const bool is_uniform = std::ranges::count(shape, differs) == 0;
  if (is_uniform)
    in.require_equal(packed.elements.size(0), packed.length() * product(shape), "the items must have one shape");
  const Value start = is_uniform ? sizes(in.graph(), {index * product(shape)}, {}) : packed.elements_before(index);
  const Shape found = in.sizes(concat({row, reshape(start, {1})}, 0));
  for (int axis = 0; axis < most_item_axes; ++axis) {
    if (axis < std::ssize(shape) && shape[axis] == differs) shape[axis] = found[axis];
    in.require_equal(found[axis], axis < std::ssize(shape) ? shape[axis] : 1, "an item must have its sequence's shape");
  }
  return reshape(slice(packed.elements, 0, found.back(), product(shape)), shape);
}

Value with_item(Call& in, Value sequence, const Dim& position, Value item) {
  const Dim index = position_from_front(in, position, length_of(sequence), length_of(sequence) + 1);
  if (auto items = listed_items(sequence); items && index.is_constant()) {
    items->insert(items->begin() + index.constant(), item);
    return make_sequence(in.graph(), sequence.dtype(), *items);
  }
  const Packed packed = Packed::of(sequence);
  const Dim start = index == packed.length() ? packed.elements.size(0) : in.size(packed.elements_before(index));
  return Packed{merged(packed.form, as_items(form_of(item))), spliced(packed.elements, start, start, flatten(item)),
                spliced(packed.shapes, index, index, shape_row(in.graph(), item.shape()))}
      .sequence();
}

Value without_item(Call& in, Value sequence, const Dim& position) {
  const Dim index = position_from_front(in, position, length_of(sequence), length_of(sequence));
  if (auto items = listed_items(sequence); items && index.is_constant()) {
    items->erase(items->begin() + index.constant());
    return make_sequence(in.graph(), sequence.dtype(), *items);
  }
  const Packed packed = Packed::of(sequence);
  const Shape span = in.sizes(stack({packed.elements_before(index), packed.elements_before(index + 1)}, 0));
  return Packed{packed.form, spliced(packed.elements, span[0], span[1], {}),
                spliced(packed.shapes, index, index + 1, {})}
      .sequence();
}

}  // namespace ingot::onnx
