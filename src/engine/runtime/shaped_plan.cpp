#include "engine/runtime/shaped_plan.hpp"

#include <algorithm>

#include "graph/integer.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

ShapedPlan shape_for(const Graph& graph, const PlanSet& set, size_t plan_index, const Bindings& bindings) {
  ShapedPlan shaped = {plan_index, bindings};
  const Plan& plan = set.plans[plan_index];
  check_conditions(plan.conditions, bindings, graph);

  shaped.sizes = buffer_sizes(plan, bindings);
  shaped.arena = lay_out_arena(plan, shaped.sizes);
  for (const Value input : graph.inputs()) shaped.input_bytes.push_back(input.type().bytes().evaluate(bindings));
  for (const auto& [label, value] : graph.outputs()) {
    Ints& shape = shaped.output_shapes.emplace_back();
    for (const Dim& size : value.shape()) {
      const bool is_known = is_bound(symbols_in(Shape{size}), bindings);
      shape.push_back(is_known ? size.evaluate(bindings) : -1);
      require(!is_known || shape.back() >= 0, "the inputs are too small: output {} would have a size of {}",
              quote(label), shape.back());
    }
    const bool is_known = is_bound(symbols_in(value.shape()), bindings);
    shaped.output_bytes.push_back(is_known ? bytes_of(value.dtype(), shape) : -1);
  }
  return shaped;
}

}  // namespace

int64_t bytes_of(DType dtype, const Ints& shape) { return Type{dtype, to_shape(shape)}.bytes().constant(); }

ShapedPlan shape_plan(const Graph& graph, const PlanSet& set, std::span<const std::optional<Ints>> input_shapes) {
  const Bindings bindings = bind_inputs(graph, input_shapes);
  return shape_for(graph, set, nearest_plan(set.plans, bindings), bindings);
}

void slice_batch(ShapedPlan& whole, const std::string& symbol, const Graph& graph, const LoadedPlans& loaded) {
  const int64_t items = whole.bindings.at(symbol);
  if (items == 0 || whole.arena.bytes < items) return;
  int64_t length = loaded.device().items_at_a_time(whole.arena.bytes / items);
  if (length == 0) return;

  // Each slice reads the weights anew, so it should move at least as many bytes of its own.
  int64_t own_bytes = 1;
  int64_t weight_bytes = 0;
  const std::vector<Buffer>& buffers = loaded.set().plans[whole.plan].buffers;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].storage == Buffer::Storage::arena) own_bytes += whole.sizes[i] / items;
    if (buffers[i].storage == Buffer::Storage::constant && buffers[i].is_used) weight_bytes += whole.sizes[i];
  }
  length = std::max(length, divide_up(weight_bytes, own_bytes));
  if (items < 2 * length) return;

  length = divide_up(items, items / length);
  Bindings bindings = whole.bindings;
  for (const int64_t count : {length, (items - 1) % length + 1}) {
    bindings[symbol] = count;
    const ShapedPlan& slice = whole.slices.emplace_back(shape_for(graph, loaded.set(), whole.plan, bindings));
    // It never shrinks, since callers size an arena by their largest batch. Pages that no slice uses cost nothing.
    whole.arena.bytes = std::max(whole.arena.bytes, slice.arena.bytes);
  }
  whole.slice_count = divide_up(items, length);
}

}  // namespace ingot
