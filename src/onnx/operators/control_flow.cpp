#include <algorithm>

#include "onnx/composite.hpp"
#include "onnx/control.hpp"
#include "onnx/operators.hpp"
#include "onnx/scope.hpp"
#include "onnx/sliding.hpp"

namespace ingot::onnx {
namespace {

Values import_if(Call& in) {
  const auto branch = [&](std::string_view name) {
    return [&graph = in.body(name)](Scope& scope) { return scope.add_graph(graph, {}); };
  };
  return choose(in, in[0], branch("then_branch"), branch("else_branch"));
}

/// With no trips, a size that depends on data has no value but the one that the body declares, if it does.
void apply_declared_sizes(std::span<Value> stacks, const GraphDef& body) {
  const auto outputs = std::span(body.outputs).last(stacks.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Shape declared = joined({differs}, outputs[i].shape.value_or(Shape()));
    Shape shape = stacks[i].shape();
    if (declared.size() != shape.size()) continue;
    const Shape bound_by_loop = stacks[i].node->op.binds();
    const Dim has_no_trips = 1 - min(shape[0], 1);
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      const bool is_declared = declared[axis].is_constant() && declared[axis] != differs;
      if (!is_declared || std::ranges::count(bound_by_loop, shape[axis]) == 0) continue;
      shape[axis] = max(shape[axis], declared[axis] * has_no_trips);
    }
    stacks[i] = reshape(stacks[i], shape);
  }
}

Values import_loop(Call& in) {
  Values first;
  for (size_t position = 2; position < in.input_count(); ++position) first.push_back(in.any(position));
  Values results = loop(in, in.optional(0), in.optional(1), first, [&](Scope& scope, Value trip, const Values& state) {
    Values arguments = {trip, scalar(scope.graph(), DType::boolean, 1)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    return scope.add_graph(in.body("body"), arguments);
  });
  apply_declared_sizes(std::span(results).subspan(first.size()), in.body("body"));
  return results;
}

/// Scan with no batch axis. `inputs` are the first state and then what is scanned.
Values scan_once(Call& in, const Values& inputs) {
  const int64_t count = in.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan {} of {} inputs", count, inputs.size());
  const Values first(inputs.begin(), inputs.end() - count);
  const Ints axes = per_axis(in, "scan_input_axes", count, 0);
  const Ints backwards = per_axis(in, in.has("directions") ? "directions" : "scan_input_directions", count, 0);
  Values scanned;
  for (int64_t i = 0; i < count; ++i) {
    const Value x = move_axis(inputs[first.size() + i], axes[i], 0);
    scanned.push_back(backwards[i] != 0 ? reversed(x, 0) : x);
    in.require_equal(x.size(0), scanned[0].size(0), "the scanned inputs must be equally long");
  }

  Values results = repeat(in, scanned[0].size(0), first, [&](Scope& scope, Value trip, Values arguments) {
    for (const Value x : scanned) arguments.push_back(gather(scope.capture(x), trip, 0));
    return scope.add_graph(in.body("body"), arguments);
  });
  const std::span<Value> stacks = std::span(results).subspan(first.size());
  apply_declared_sizes(stacks, in.body("body"));
  const Ints output_axes = per_axis(in, "scan_output_axes", stacks.size(), 0);
  const Ints prepends = per_axis(in, "scan_output_directions", stacks.size(), 0);
  for (size_t i = 0; i < stacks.size(); ++i) {
    stacks[i] = move_axis(prepends[i] != 0 ? reversed(stacks[i], 0) : stacks[i], 0, output_axes[i]);
  }
  return results;
}

Values scan(Call& in) {
  if (in.opset() >= 9) return scan_once(in, in.tensors());
  if (in.has(0)) fail(Fault::unsupported, "sequence_lens is not supported; convert the model to opset 9 or later");
  require_rank(in[1], 1, 64, "each input");
  return repeat(in, in[1].size(0), {}, [&](Scope& scope, Value sample, const Values& /*state*/) {
    Values inputs;
    for (const Value x : in.tensors(1)) inputs.push_back(gather(scope.capture(x), sample, 0));
    Call inner = in.inside(scope);
    return scan_once(inner, inputs);
  });
}

/// Runs the body on the items at `position`, and appends what it makes. Inputs that are tensors go to it whole.
Values map_item(Call in, const Dim& position, Values results) {
  Values arguments;
  for (size_t i = 0; i < in.input_count(); ++i) {
    const Value input = in.scope().capture(in.any(i));
    arguments.push_back(input.type().is_tensor() ? input : item_at(in, input, position));
  }
  const Values items = in.scope().add_graph(in.body("body"), arguments);
  for (size_t i = 0; i < items.size(); ++i) results[i] = with_item(in, results[i], length_of(results[i]), items[i]);
  return results;
}

Values sequence_map(Call& in) {
  const Dim length = length_of(in.any(0));
  for (size_t i = 1; i < in.input_count(); ++i) {
    if (!in.any(i).type().is_tensor()) in.require_equal(length_of(in.any(i)), length, "sequences must be equally long");
  }
  Values results;
  for (const ValueDef& output : in.body("body").outputs) {
    results.push_back(make_sequence(in.graph(), dtype_from_onnx(output.element), {}));
  }
  if (!listed_items(in.any(0))) {
    return repeat(in, length, results, [&](Scope& scope, Value trip, const Values& so_far) {
      return map_item(in.inside(scope), in.size(trip), so_far);
    });
  }
  for (int64_t position = 0; position < length.constant(); ++position) {
    Scope scope(in.scope(), in.graph());
    results = map_item(in.inside(scope), position, results);
  }
  return results;
}

constexpr Operator control_table[] = {
    {"If", import_if, 1, "else_branch then_branch", "See [ranks that vary](#ranks-that-vary)."},
    {"Loop", import_loop, any_number, "body",
     "A carried value may change its sizes, but its rank only in a first trip, which must then happen."},
    {"Scan", scan, any_number,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     "No sequence_lens, which only opset 8 has."},
    {"SequenceMap", sequence_map, any_number, "body"},
};

}  // namespace

Operators control_operators() { return control_table; }

}  // namespace ingot::onnx
