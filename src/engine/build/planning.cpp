#include "engine/build/planning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/custom.hpp"
#include "plan/cost.hpp"
#include "plan/planner.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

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

double magnitude_of(const Bindings& hint) {
  double magnitude = 0;
  for (const auto& [symbol, value] : hint) magnitude += std::log(static_cast<double>(std::max<int64_t>(value, 1)));
  return magnitude;
}

/// Each size is a multiple of whatever divides it at both ends, as models often need that.
Bindings part_way(Bindings from, const Bindings& to, double share) {
  for (auto& [symbol, value] : from) {
    const auto other = to.find(symbol);
    if (other == to.end() || value < 1 || other->second < 1) continue;
    const int64_t unit = std::gcd(value, other->second);
    value = unit * std::llround(std::pow(value / unit, 1 - share) * std::pow(other->second / unit, share));
  }
  return from;
}

void report_host_work(const PlanSet& set, bool is_for_host, const Log& log) {
  constexpr size_t most_listed = 5;
  std::vector<std::string> listed;
  size_t count = 0;
  for (const WorkItem& item : list_work(set, set.plans.front())) {
    const auto* custom = item.task->op.as<ops::Custom>();
    if (custom && (custom->launches || is_for_host)) continue;
    if (!item.on_host || ++count > most_listed) continue;
    listed.push_back(text("{} in {}", operation_of(*item.task), place_of(item.work->origins)));
  }
  if (count == 0) return;
  if (count > most_listed) listed.push_back(text("and {} more", count - most_listed));
  log.write(is_for_host ? Severity::verbose : Severity::warning,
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

std::vector<Bindings> hints_between(const Graph& graph, std::vector<Bindings> hints) {
  constexpr double widest_ratio = 3;
  constexpr double most_steps = 5;
  std::ranges::stable_sort(hints, {}, magnitude_of);
  std::vector<Bindings> between;
  for (size_t i = 1; i < hints.size(); ++i) {
    const double gap = magnitude_of(hints[i]) - magnitude_of(hints[i - 1]);
    const double steps = std::min(std::ceil(gap / std::log(widest_ratio) - 1e-9), most_steps);
    for (int step = 1; step < steps; ++step) {
      Bindings hint = part_way(hints[i - 1], hints[i], step / steps);
      const auto holds = [&](const Condition& condition) { return condition.holds(hint); };
      if (hint != hints[i - 1] && hint != hints[i] && std::ranges::all_of(decidable_conditions(graph, hint), holds))
        between.push_back(std::move(hint));
    }
  }
  return between;
}

PlanSet plan_for(const Blueprint& blueprint, Compiler& compiler, const Log& log) {
  const bool tf32 = blueprint.precision == Precision::tf32;
  if ((tf32 || blueprint.precision == Precision::bf16) && !compiler.use_tensor_cores(tf32 ? DType::f32 : DType::bf16)) {
    log.write(Severity::info, "{} has no {} tensor cores, so matrix work runs at the speed of FP32", compiler.target(),
              tf32 ? "TF32" : "BF16");
  }
  const Graph& graph = *blueprint.portable;
  const auto between = compiler.is_for_host() ? std::vector<Bindings>() : hints_between(graph, blueprint.hints);
  for (;;) {
    try {
      PlanSet set = make_plans(graph, blueprint.hints, compiler, log, between, blueprint.narrowed, blueprint.tuning);
      report_host_work(set, compiler.is_for_host(), log);
      return set;
    } catch (const PlanAgain&) {
      log.write(Severity::verbose, "planning again, for the layers whose kernels did not compile");
    }
  }
}

const PlanSet* plans_for(const Blueprint& blueprint, const Device& device) {
  const PlanSet* found = nullptr;
  for (const PlanSet& set : blueprint.plan_sets) {
    if (!device.can_run(set.target, set.tasks)) continue;
    if (found == nullptr || set.target == device.target()) found = &set;
  }
  return found;
}

std::string explain_lack_of_plans(const Blueprint& blueprint, const Device& device) {
  if (blueprint.plan_sets.empty()) {
    return text("the engine's plans were made by another build of Ingot ({}; this is {})", blueprint.release,
                release_name());
  }
  std::vector<std::string> targets;
  for (const PlanSet& set : blueprint.plan_sets) targets.push_back(set.target);
  return text("the engine has plans for {}, which {} cannot run", join(targets), device.description());
}

void put_plans(Blueprint& blueprint, PlanSet set) {
  std::erase_if(blueprint.plan_sets, [&](const PlanSet& old) { return old.target == set.target; });
  blueprint.plan_sets.push_back(std::move(set));
}

}  // namespace ingot
