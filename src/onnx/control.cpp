#include "onnx/control.hpp"

#include <algorithm>

#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "onnx/composite.hpp"
#include "onnx/uneven_branches.hpp"

namespace ingot::onnx {
namespace {

using Forms = std::vector<Form>;

void append(Values& to, const Values& more) { to.insert(to.end(), more.begin(), more.end()); }

/// A graph inside the caller's, and the names that its nodes see.
struct Nested {
  std::shared_ptr<Graph> graph;
  Scope scope;

  explicit Nested(Call& in) : graph(in.scope().session().make_graph()), scope(in.scope(), *graph) {
    graph->set_origins({in.layer_name()});
  }

  /// The symbols that mean nothing outside, beside `more`.
  std::set<std::string> own_symbols(const Shape& more = {}) const {
    std::set<std::string> names;
    for (const Dim& symbol : more) symbol.collect_symbols(names);
    for (const Node& node : graph->nodes()) {
      for (const Dim& symbol : node.op.binds()) symbol.collect_symbols(names);
    }
    return names;
  }

  void add_outputs(const Values& parts) const {
    for (const Value part : parts) graph->add_output("result", part);
  }
};

Values all_parts(std::span<const Value> values, const Forms& forms) {
  Values parts;
  for (size_t i = 0; i < forms.size(); ++i) append(parts, parts_of(values[i], forms[i]));
  return parts;
}

Values from_all_parts(const Forms& forms, std::span<const Value> parts) {
  Values values;
  for (const Form& form : forms) {
    const size_t count = part_types(form).size();
    values.push_back(from_parts(form, parts.first(count)));
    parts = parts.subspan(count);
  }
  return values;
}

/// The types of all the parts. Each size that differs gets a new symbol, which is added to `symbols`.
Types named_part_types(Call& in, const Forms& forms, Shape& symbols) {
  Types types;
  for (const Form& form : forms) {
    for (Type type : part_types(form)) {
      for (Dim& size : type.shape) {
        if (size == differs) size = symbols.emplace_back(in.scope().session().knowledge.fresh_size());
      }
      types.push_back(std::move(type));
    }
  }
  return types;
}

Value as_flag(Value condition) {
  require(condition.type().is_tensor() && condition.dtype() == DType::boolean,
          "a condition must be a boolean, but is {}", condition.type());
  return as_scalar(condition);
}

bool is_always_true(Call& in, Value flag) {
  const std::optional<Tensor> known = in.known(flag);
  return known && known->integer(0) != 0;
}

Values inlined(Call& in, const Branch& branch) {
  Scope scope(in.scope(), in.graph());
  return branch(scope);
}

/// Negative if the first result whose ranks differ has fewer axes in `a`, positive if in `b`, and else 0.
int compare_ranks(const Values& a, const Values& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].type().is_tensor() && b[i].type().is_tensor() && a[i].rank() != b[i].rank())
      return a[i].rank() - b[i].rank();
  }
  return 0;
}

/// A loop's body, added under one guess at the forms of its state.
struct Attempt {
  Nested nested;
  Shape varying;
  Value going;
  Values next;
  Values items;

  Attempt(Call& in, const Forms& forms, const Body& body) : nested(in) {
    const Value trip = nested.graph->add_input("trip", {DType::i64, {}});
    Values parts;
    for (const Type& type : named_part_types(in, forms, varying))
      parts.push_back(nested.graph->add_input("carried", type));
    const Values made = body(nested.scope, trip, from_all_parts(forms, parts));
    require(made.size() > forms.size(), "its body must return a condition and {} carried values, but has {} outputs",
            forms.size(), made.size());
    going = as_flag(made[0]);
    next.assign(made.begin() + 1, made.begin() + 1 + std::ssize(forms));
    items.assign(made.begin() + 1 + std::ssize(forms), made.end());
  }

  /// The forms that hold both the state and the next one.
  Forms widened(Forms forms) const {
    const std::set<std::string> own = nested.own_symbols(varying);
    for (size_t i = 0; i < forms.size(); ++i) forms[i] = merged(forms[i], without(form_of(next[i]), own));
    return forms;
  }

  /// With `differs` for each size that is not known outside the body.
  std::vector<Shape> item_shapes() const {
    const std::set<std::string> own = nested.own_symbols(varying);
    std::vector<Shape> shapes;
    for (const Value item : items) shapes.push_back(without(form_of(item), own).type.shape);
    return shapes;
  }
};

/// Every trip stacks the same shape, so the first trip's sizes serve where the others' are not known. They also give
/// the stack its shape if there are no trips, for which they may come out negative.
Shape stacked_item_shape(Shape any_trip, const Shape& first_trip) {
  for (size_t axis = 0; axis < any_trip.size() && any_trip.size() == first_trip.size(); ++axis) {
    if (any_trip[axis] == differs && first_trip[axis] != differs) any_trip[axis] = max(first_trip[axis], 0);
  }
  return any_trip;
}

/// If `next` is `state` with more rows at its end, those rows. Otherwise null.
Value appended_rows(Value state, Value next) {
  Values parts;
  for (; next != state; next = next.input(0)) {
    const auto* joining = next.as<ops::Concat>();
    if (joining == nullptr || joining->axis != 0) return {};
    parts.insert(parts.begin(), next.node->inputs.begin() + 1, next.node->inputs.end());
  }
  return parts.empty() ? Value() : concat(parts, 0);
}

/// If `next` is `state`, or that with more rows, the rows that it adds. Otherwise null.
Value added_rows(Value state, Value next) { return next == state ? slice(state, 0, 0, 0) : appended_rows(state, next); }

/// Where two branches only append to a part of a sequence that both capture, makes them give just the new rows, and
/// returns that part's number among their inputs. A loop around the If can then append in place.
std::optional<size_t> keep_only_added_rows(Value& a, Value& b) {
  Value start = a;
  while (start.as<ops::Concat>()) start = start.input(0);
  const Values& inputs = graph_of(a).inputs();
  const size_t number = std::ranges::find(inputs, start) - inputs.begin();
  if (number == inputs.size() || start.rank() == 0) return std::nullopt;
  const Values rows = {added_rows(start, a), added_rows(graph_of(b).inputs()[number], b)};
  if (!rows[0] || !rows[1]) return std::nullopt;
  a = rows[0];
  b = rows[1];
  return number;
}

/// Makes the next state the body's outputs, and returns the numbers of the parts that only grow. Those grow in place,
/// or copying them on each trip would take quadratic time.
Ints add_next_state(const Attempt& attempt, const Forms& forms) {
  Values parts = all_parts(attempt.next, forms);
  Ints appended;
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    const Value state = attempt.nested.graph->inputs()[1 + i];
    const auto varies = [&](const Dim& size) { return std::ranges::count(attempt.varying, size) > 0; };
    if (state.rank() == 0 || !varies(state.size(0))) continue;
    if (const Value rows = appended_rows(state, parts[i])) {
      parts[i] = rows;
      appended.push_back(i);
    }
  }
  attempt.nested.add_outputs(parts);
  return appended;
}

Values add_loop(Call& in, Value most_trips, Value start, const Values& state, Forms forms, const Attempt& attempt,
                const std::vector<Shape>& first_items) {
  const Values first = all_parts(state, forms);
  attempt.nested.add_outputs({attempt.going});
  const Ints appended = add_next_state(attempt, forms);
  attempt.nested.add_outputs(attempt.items);

  const bool is_counted = most_trips && is_always_true(in, start) && is_always_true(in, attempt.going);
  const std::vector<Shape> item_shapes = attempt.item_shapes();
  for (size_t i = 0; i < item_shapes.size(); ++i) {
    const Value item = attempt.items[i];
    require(item.type().is_tensor(), "a loop can stack only tensors, not {}", item.type());
    const Dim trips = is_counted ? max(in.signed_sizes(most_trips)[0], 0) : differs;
    forms.push_back({{item.dtype(), joined({trips}, stacked_item_shape(item_shapes[i], first_items[i]))}});
  }
  ops::Loop op = {attempt.nested.graph, std::ssize(first), attempt.varying};
  op.appended = appended;
  op.results = named_part_types(in, forms, op.fresh);

  Values inputs = {most_trips ? most_trips : sizes(in.graph(), {INT64_MAX}, {}), start};
  append(inputs, first);
  append(inputs, attempt.nested.scope.captured());
  Values results = from_all_parts(forms, in.graph().add(op, inputs).results());
  // ONNX lets a body take an optional and return its contents.
  for (size_t i = 0; i < state.size(); ++i) {
    if (!attempt.next[i].type().optional) results[i] = contents_of(results[i]);
  }
  return results;
}

/// Gives nothing if a trip changes the rank of a tensor that it carries.
std::optional<Values> add_loop_of_fixed_ranks(Call& in, Value most_trips, Value start, const Values& state,
                                              const Body& body) {
  Forms forms;
  for (const Value first : state) forms.push_back(form_of(first));
  std::vector<Shape> first_items;
  // Each round forgets something, so they end.
  while (true) {
    const Attempt attempt(in, forms, body);
    if (compare_ranks(state, attempt.next) != 0) return std::nullopt;
    if (first_items.empty()) first_items = attempt.item_shapes();
    Forms wider = attempt.widened(forms);
    if (wider == forms) return add_loop(in, most_trips, start, state, forms, attempt, first_items);
    forms = std::move(wider);
  }
}

/// Makes the first trip outside the loop, for a value that starts with another rank, as a sum does from a scalar 0.
Values add_peeled_loop(Call& in, Value most_trips, Value start, const Values& state, const Body& body) {
  const Value runs = most_trips ? start & less(0, most_trips) : start;
  in.require_equal(in.size(cast(runs, DType::i64)), 1, "its first trip changes a value's rank, so it must make one");
  Scope scope(in.scope(), in.graph());
  const Values first = body(scope, scalar(in.graph(), DType::i64, 0), state);
  const Values next(first.begin() + 1, first.begin() + 1 + std::ssize(state));
  const auto later = [&](Scope& inner, Value trip, const Values& carried) { return body(inner, trip + 1, carried); };
  std::optional<Values> results =
      add_loop_of_fixed_ranks(in, most_trips ? most_trips - 1 : Value(), as_flag(first[0]), next, later);
  if (!results) fail(Fault::unsupported, "a value's rank must not vary; reshape it to one rank in the model");
  for (size_t i = state.size(); i < results->size(); ++i) {
    Value& stacked = (*results)[i];
    const Value item = insert_axis(first[i + 1], 0);
    stacked = concat({item, reshape(stacked, joined({stacked.size(0)}, first[i + 1].shape()))}, 0);
  }
  return *results;
}

}  // namespace

Values choose(Call& in, Value condition, const Branch& if_true, const Branch& if_false) {
  condition = as_flag(condition);
  if (const std::optional<Tensor> known = in.known(condition))
    return inlined(in, known->integer(0) != 0 ? if_true : if_false);

  // The branches take the same inputs, so each captures what the other does.
  Nested first(in);
  Nested second(in);
  const Values a = if_true(first.scope);
  for (const Value outer : first.scope.captured()) second.scope.capture(outer);
  const Values b = if_false(second.scope);
  for (const Value outer : second.scope.captured()) first.scope.capture(outer);
  require(a.size() == b.size(), "one branch has {} outputs and the other {}", a.size(), b.size());

  if (const int difference = compare_ranks(a, b); difference != 0) throw RanksDiffer(difference < 0);

  const std::set<std::string> first_symbols = first.own_symbols();
  const std::set<std::string> second_symbols = second.own_symbols();
  Forms forms;
  for (size_t i = 0; i < a.size(); ++i) {
    forms.push_back(merged(without(form_of(a[i]), first_symbols), without(form_of(b[i]), second_symbols)));
  }
  // By part: what its rows are appended to, or null.
  Values extended;
  for (size_t i = 0; i < a.size(); ++i) {
    Values own = parts_of(a[i], forms[i]);
    Values other = parts_of(b[i], forms[i]);
    for (size_t part = 0; part < own.size(); ++part) {
      const bool is_sequence = forms[i].type.kind == Type::Kind::sequence;
      const auto number = is_sequence ? keep_only_added_rows(own[part], other[part]) : std::nullopt;
      extended.push_back(number ? first.scope.captured()[*number] : Value());
    }
    first.add_outputs(own);
    second.add_outputs(other);
  }
  ops::If op = {first.graph, second.graph};
  op.results = named_part_types(in, forms, op.fresh);
  Values inputs = {condition};
  append(inputs, first.scope.captured());
  Values parts = in.graph().add(op, inputs).results();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (extended[i]) parts[i] = concat({extended[i], parts[i]}, 0);
  }
  return from_all_parts(forms, parts);
}

Values loop(Call& in, Value most_trips, Value start, const Values& state, const Body& body) {
  if (most_trips) most_trips = as_scalar(cast(most_trips, DType::i64));
  start = start ? as_flag(start) : scalar(in.graph(), DType::boolean, 1);
  if (std::optional<Values> results = add_loop_of_fixed_ranks(in, most_trips, start, state, body)) return *results;
  return add_peeled_loop(in, most_trips, start, state, body);
}

Values repeat(Call& in, const Dim& trips, const Values& state, const Step& step) {
  return loop(in, sizes(in.graph(), {trips}, {}), {}, state, [&](Scope& scope, Value trip, const Values& carried) {
    Values made = {scalar(scope.graph(), DType::boolean, 1)};
    append(made, step(scope, trip, carried));
    return made;
  });
}

}  // namespace ingot::onnx
