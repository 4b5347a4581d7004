#include "engine/revisions.hpp"

#include <algorithm>

#include "engine/build/planning.hpp"

namespace ingot {
namespace {

/// By work id, from the first of these plans on.
std::vector<Origins> list_origins(const LoadedPlans& loaded) {
  std::vector<Origins> origins;
  for (const Plan& plan : loaded.set().plans) {
    for (const WorkItem& item : list_work(loaded.set(), plan)) origins.push_back(item.work->origins);
  }
  return origins;
}

/// Widens the blueprint's graph, and returns the layers that have changed.
Layers widen_blueprint(Blueprint& blueprint, const Origins& overflowed, int depth) {
  Widened widened = widen_from(*blueprint.portable, {overflowed.begin(), overflowed.end()}, depth);
  if (widened.layers.empty()) {
    // The work's layers do not lead to the value. What overflows after this, the model itself has put in f16.
    widened = widen_from(*blueprint.portable, blueprint.narrowed, 0);
    blueprint.narrowed.clear();
  } else {
    // Their results are narrowed again for the layers after them, which may overflow in turn.
    blueprint.narrowed.insert(widened.layers.begin(), widened.layers.end());
  }
  blueprint.portable = widened.graph;
  return widened.layers;
}

}  // namespace

Revisions::Revisions(Blueprint first, std::shared_ptr<Device> device, bool may_plan) : may_plan_(may_plan) {
  publish(std::move(first), std::move(device));
}

std::shared_ptr<const Revision> Revisions::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Revisions::publish(Blueprint blueprint, std::shared_ptr<Device> device) {
  const std::shared_ptr<const Revision> previous = latest();
  std::vector<Origins> origins = previous ? list_origins(*previous->loaded) : std::vector<Origins>();
  const auto next = std::make_shared<Revision>(Revision{latest_number_ + 1, std::move(blueprint), std::move(device)});
  if (next->device) {
    const PlanSet* set = plans_for(next->blueprint, *next->device);
    if (set == nullptr) fail(Fault::device, "{}", explain_lack_of_plans(next->blueprint, *next->device));
    next->loaded = std::make_unique<LoadedPlans>(*set, *next->device, earlier_origins_.size() + origins.size());
  }
  const std::lock_guard lock(mutex_);
  std::ranges::move(origins, std::back_inserter(earlier_origins_));
  latest_ = next;
  latest_number_ = next->number;
}

Origins Revisions::origins_of(uint32_t work_id) const {
  const std::lock_guard lock(mutex_);
  if (work_id < earlier_origins_.size()) return earlier_origins_[work_id];
  return list_origins(*latest_->loaded).at(work_id - earlier_origins_.size());
}

Layers Revisions::widen(uint32_t work_id, bool is_redone, const Log& log) {
  const std::lock_guard lock(widening_mutex_);
  const std::shared_ptr<const Revision> revision = latest();
  if (work_id < revision->loaded->first_work_id(0)) return {};
  if (!may_plan_) fail(Fault::unsupported, "planning again is forbidden");

  // Planning takes seconds, so where values stay large from layer to layer, each attempt reaches twice as far.
  constexpr int most_doublings = 20;
  const int depth = (1 << (is_redone ? std::min(revision->number, most_doublings) : most_doublings)) / 2;
  Blueprint blueprint = revision->blueprint;
  Layers widened = widen_blueprint(blueprint, origins_of(work_id), depth);
  // The build has already said all that planning has to say.
  const Log quiet = {.on_progress = log.on_progress};
  put_plans(blueprint, plan_for(blueprint, *revision->device->make_compiler(quiet), quiet));
  publish(std::move(blueprint), revision->device);
  return widened;
}

}  // namespace ingot
