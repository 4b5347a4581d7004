#include "engine/planning.hpp"

#include <algorithm>

#include "cuda/backend.hpp"
#include "engine/devices.hpp"
#include "plan/cost.hpp"
#include "plan/planner.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

bool is_gpu(const std::string& target) { return target.starts_with("sm_"); }

std::vector<std::optional<Ints>> by_input(const Graph& graph, NamedShapes shapes) {
  std::vector<std::optional<Ints>> ordered;
  std::vector<std::string> names;
  for (const Value input : graph.inputs()) {
    const auto entry = shapes.extract(label_of(input));
    ordered.push_back(entry ? std::optional(entry.mapped()) : std::nullopt);
    names.push_back(quote(label_of(input)));
  }
  if (!shapes.empty()) {
    fail(Fault::invalid, "a shape is given for {}, but the model's inputs are {}", quote(shapes.begin()->first), names);
  }
  return ordered;
}

std::vector<Condition> decidable_conditions(const Graph& graph, const Bindings& bindings) {
  std::vector<Condition> conditions = graph.conditions();
  std::erase_if(conditions, [&](const Condition& condition) { return !is_bound(symbols_in(condition), bindings); });
  return conditions;
}

Bindings hint_for(const Graph& graph, const NamedShapes& shapes, const Log& log) {
  Bindings hint = bind_inputs(graph, by_input(graph, shapes));
  check_conditions(decidable_conditions(graph, hint), hint, graph);
  complete_hint(graph, hint);
  try {
    check_conditions(decidable_conditions(graph, hint), hint, graph);
  } catch (const Error& error) {
    log.write(Severity::warning, "found no valid input shapes to tune for, so give some: {}", error.what());
  }
  return hint;
}

void report_host_work(const PlanSet& set, const Log& log) {
  constexpr size_t most_listed = 5;
  std::vector<std::string> listed;
  size_t count = 0;
  for (const WorkItem& item : list_work(set, set.plans.front())) {
    if (!item.on_host || ++count > most_listed) continue;
    listed.push_back(text("{} in {}", operation_of(*item.task), place_of(item.work->origins)));
  }
  if (count == 0) return;
  if (count > most_listed) listed.push_back(text("and {} more", count - most_listed));
  log.write(is_gpu(set.target) ? Severity::warning : Severity::verbose,
            "{} has no kernel for some nodes, which will run slowly, on the host: {}", set.target, join(listed));
}

}  // namespace

std::vector<Bindings> hints_for(const Graph& graph, const std::vector<NamedShapes>& shapes, const Log& log) {
  if (shapes.empty()) return {hint_for(graph, {}, log)};
  std::vector<Bindings> hints;
  for (const NamedShapes& entry : shapes) {
    Bindings hint = hint_for(graph, entry, log);
    if (std::find(hints.begin(), hints.end(), hint) == hints.end()) hints.push_back(std::move(hint));
  }
  return hints;
}

Target open_target(const std::string& name, const DeviceOptions& options, const Log& log) {
  if (is_gpu(name)) return {nullptr, cuda::make_compiler(name, log)};
  require(name == "cpu" || name == "reference" || name.starts_with("cuda"),
          "there is no target {}: choose a GPU architecture such as sm_86, or cuda, cuda:N, cpu or reference",
          quote(name));
  const std::shared_ptr<Device> device = open_device({name, options.threads, options.memory}, log);
  return {device, device->make_compiler(log)};
}

PlanSet plan_for(const Blueprint& blueprint, Compiler& compiler, const Log& log) {
  PlanSet set = make_plans(*blueprint.portable, blueprint.hints, compiler, log);
  report_host_work(set, log);
  return set;
}

void put_plans(Blueprint& blueprint, PlanSet set) {
  std::erase_if(blueprint.plan_sets, [&](const PlanSet& old) { return old.target == set.target; });
  blueprint.plan_sets.push_back(std::move(set));
}

}  // namespace ingot
