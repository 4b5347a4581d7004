#include "engine/shaped_plan.hpp"

#include "plan/shapes.hpp"

namespace ingot {

int64_t bytes_of(DType dtype, const Ints& shape) { return Type{dtype, to_shape(shape)}.bytes().constant(); }

ShapedPlan shape_plan(const Graph& graph, const PlanSet& set, std::span<const std::optional<Ints>> input_shapes) {
  ShapedPlan shaped;
  shaped.bindings = bind_inputs(graph, input_shapes);
  const Bindings& bindings = shaped.bindings;
  shaped.plan = nearest_plan(set.plans, bindings);
  const Plan& plan = set.plans[shaped.plan];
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

}  // namespace ingot
