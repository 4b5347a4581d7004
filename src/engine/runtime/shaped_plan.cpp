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

/// By buffer: its size if it is in the arena, or in the pool and the limits of its symbols are known; else 0.
Ints largest_working_sizes(const Plan& plan, Bindings bindings) {
  for (const Step& step : plan.blocks.front()) {
    const auto* bind = std::get_if<steps::Bind>(&step);
    for (size_t i = 0; bind != nullptr && i < bind->limits.size(); ++i)
      bindings[*bind->symbols[i].symbol_name()] = bind->limits[i].evaluate(bindings);
  }
  Ints sizes;
  for (const Buffer& buffer : plan.buffers) {
    const bool is_working = buffer.storage == Buffer::Storage::arena || buffer.storage == Buffer::Storage::pool;
    const bool is_known = is_working && is_bound(symbols_in(Shape{buffer.bytes}), bindings);
    sizes.push_back(is_known ? std::max<int64_t>(buffer.bytes.evaluate(bindings), 0) : 0);
  }
  return sizes;
}

}  // namespace

int64_t bytes_of(DType dtype, const Ints& shape) { return Type{dtype, to_shape(shape)}.bytes().constant(); }

ShapedPlan shape_plan(const Graph& graph, const PlanSet& set, std::span<const std::optional<Ints>> input_shapes) {
  const Bindings bindings = bind_inputs(graph, input_shapes);
  return shape_for(graph, set, nearest_plan(set.plans, bindings), bindings);
}

void lay_out_caches(ShapedPlan& shaped, std::span<const KvCache> caches) {
  shaped.cache_layouts.resize(shaped.input_bytes.size());
  for (const KvCache& cache : caches) {
    const CacheLayout& layout = shaped.cache_layouts[cache.input].emplace(CacheLayout::of(cache, shaped.bindings));
    shaped.input_bytes[cache.input] = layout.bytes();
    shaped.output_bytes[cache.output] = 0;
  }
}

void slice_batch(ShapedPlan& whole, const std::string& symbol, const Graph& graph, const LoadedPlans& loaded) {
  const int64_t items = whole.bindings.at(symbol);
  const Plan& plan = loaded.set().plans[whole.plan];
  const Ints sizes = largest_working_sizes(plan, whole.bindings);
  std::vector<Allocation> allocations;
  for (size_t i = 0; i < sizes.size(); ++i) allocations.push_back({sizes[i], plan.buffers[i].lifetime});
  const int64_t working_bytes = lay_out(allocations).bytes;
  if (items == 0 || working_bytes < items) return;
  int64_t length = loaded.device().items_at_a_time(working_bytes / items);
  if (length == 0) return;

  // Each slice reads the weights anew, so it should move at least as many bytes of its own.
  int64_t own_bytes = 1;
  int64_t weight_bytes = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    own_bytes += sizes[i] / items;
    if (plan.buffers[i].storage == Buffer::Storage::constant && plan.buffers[i].is_used) weight_bytes += whole.sizes[i];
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
