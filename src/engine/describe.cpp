#include "engine/describe.hpp"

#include <algorithm>

#include "graph/ops/custom.hpp"
#include "graph/weights.hpp"
#include "passes/driver/operands.hpp"
#include "plan/arena.hpp"
#include "plan/cost.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

Types evaluated(Types types, const Bindings& bindings) {
  for (Type& type : types) type.shape = to_shape(evaluate(type.shape, bindings));
  return types;
}

const Variant* variant_for(const Routine& routine, const Bindings& bindings) {
  const auto holds = [&](const Condition& guard) { return guard.holds(bindings); };
  for (const Variant& variant : routine.variants) {
    if (std::all_of(variant.guards.begin(), variant.guards.end(), holds)) return &variant;
  }
  return nullptr;
}

PlanDescription describe_plan(const Graph& graph, const PlanSet& set, const Plan& plan) {
  PlanDescription description{set.target};
  for (const Value input : graph.inputs()) description.shapes[label_of(input)] = evaluate(input.shape(), plan.hint);
  description.arena_bytes = lay_out_arena(plan, buffer_sizes(plan, plan.hint)).bytes;
  description.kernels = describe_kernels(set, plan, {});
  return description;
}

void count_operators(const Graph& graph, EngineDescription& description, std::set<const void*>& weights) {
  for (const Node& node : graph.nodes()) {
    const Tensor* elements = node.op.role() == Role::source ? present_elements(node.result()) : nullptr;
    if (elements && weights.insert(elements->identity()).second) description.weight_bytes += elements->byte_count();
    if (node.op.role() != Role::source) ++description.operators[std::string(node.op.name())];
    if (!node.types.empty() && is_a(Function::check_index, node.result())) description.can_fail = true;
    for (const Field& field : node.op.fields()) {
      if (GraphPtr* const* nested = std::get_if<GraphPtr*>(&field.value))
        count_operators(***nested, description, weights);
    }
  }
}

}  // namespace

KernelDescription describe_kernel(const WorkItem& item, const Bindings& bindings) {
  const Task& task = *item.task;
  KernelDescription kernel{.operation = operation_of(task),
                           .origins = item.work->origins,
                           .launches = item.on_host ? 0 : 1,
                           .on_host = item.on_host,
                           .inputs = evaluated(task.inputs, bindings),
                           .results = evaluated(task.results, bindings),
                           .flops = flops_of(task, bindings),
                           .bytes = traffic_of(task, bindings)};
  if (const auto* custom = task.op.as<ops::Custom>(); custom && custom->launches) {
    kernel.on_host = false;
    kernel.launches = 1;
    kernel.tactic = "its own function";
  }
  if (const Variant* variant = variant_for(task.routine, bindings)) {
    kernel.tactic = variant->tactic;
    kernel.launches = static_cast<int>(variant->launches.size());
  }
  return kernel;
}

std::vector<KernelDescription> describe_kernels(const PlanSet& set, const Plan& plan, Bindings bindings) {
  bindings.insert(plan.hint.begin(), plan.hint.end());
  const auto has_elements = [&](const Type& type) { return type.count().evaluate(bindings) != 0; };
  std::vector<KernelDescription> kernels;
  for (const WorkItem& item : list_work(set, plan)) {
    const Types& results = item.task->results;
    if (item.on_host || std::any_of(results.begin(), results.end(), has_elements)) {
      kernels.push_back(describe_kernel(item, bindings));
    }
  }
  return kernels;
}

EngineDescription describe_blueprint(const Blueprint& blueprint) {
  EngineDescription description;
  description.release = blueprint.release;
  description.precision = blueprint.precision;
  description.weights = blueprint.weights;
  description.stale_targets = blueprint.stale_targets;
  description.can_fail = !blueprint.narrowed.empty();
  std::set<const void*> weights;
  count_operators(*blueprint.portable, description, weights);
  for (const PlanSet& set : blueprint.plan_sets) {
    for (const Plan& plan : set.plans) description.plans.push_back(describe_plan(*blueprint.portable, set, plan));
  }
  return description;
}

}  // namespace ingot
