#include "engine/revisions.hpp"

#include <algorithm>

#include "engine/build/planning.hpp"
#include "engine/refit.hpp"
#include "passes/driver/copier.hpp"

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

Blueprint plan_in_place(const Revision& base, std::span<const KvCache> caches, const Log& log) {
  const Blueprint& source = base.blueprint;
  Blueprint blueprint = {.release = source.release,
                         .precision = source.precision,
                         .portable = with_caches_in_place(*source.portable, caches),
                         .hints = source.hints,
                         .narrowed = source.narrowed};
  blueprint.tuning = source.tuning;
  const Log quiet = {.on_progress = log.on_progress};
  put_plans(blueprint, plan_for(blueprint, *base.device->make_compiler(quiet), quiet));
  return blueprint;
}

}  // namespace

Blueprint with_weights(Blueprint blueprint, const Weights& weights) {
  if (weights_in(*blueprint.portable).empty()) return blueprint;
  blueprint.portable = replace_weights(*blueprint.portable, [&](const ops::Weight& weight) {
    return weights.contains(weight.label) ? weights.at(weight.label) : ops::Weight{weight.label, weight.type};
  });
  return blueprint;
}

Revisions::Revisions(Blueprint first, std::shared_ptr<Device> device, bool may_plan, const LoadedPlans* lender)
    : may_plan_(may_plan), weights_(weights_in(*first.portable)) {
  // The tasks of a host device pack their own copies of weights, and no captured graph holds their addresses.
  refits_in_place_ = !weights_.empty() && device && !device->is_host();
  publish(0, with_weights(std::move(first), {}), std::move(device), weights_, lender);
}

std::shared_ptr<const Revision> Revisions::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Revisions::publish(int number, Blueprint blueprint, std::shared_ptr<Device> device, const Weights& weights,
                        const LoadedPlans* lender) {
  const std::shared_ptr<const Revision> previous = latest();
  const auto next = std::make_shared<Revision>(Revision{number, std::move(blueprint), std::move(device)});
  if (next->device) load(next, weights, previous && previous->number == number ? previous.get() : nullptr, lender);
  const std::lock_guard lock(mutex_);
  latest_ = next;
  latest_address_ = next.get();
}

void Revisions::load(const std::shared_ptr<Revision>& revision, const Weights& weights, const Revision* like,
                     const LoadedPlans* lender) {
  const PlanSet* set = plans_for(revision->blueprint, *revision->device);
  if (set == nullptr) fail(Fault::device, "{}", explain_lack_of_plans(revision->blueprint, *revision->device));
  const size_t first_work_id = like != nullptr ? like->loaded->first_work_id(0) : origins_.size();
  revision->loaded = std::make_unique<LoadedPlans>(*set, *revision->device, weights, first_work_id, lender);
  std::erase_if(published_, [](const std::weak_ptr<const Revision>& each) { return each.expired(); });
  published_.push_back(revision);
  if (like != nullptr) return;
  const std::lock_guard lock(mutex_);
  std::ranges::move(list_origins(*revision->loaded), std::back_inserter(origins_));
}

std::shared_ptr<const Revision> Revisions::in_place(const std::shared_ptr<const Revision>& base,
                                                    std::vector<KvCache> caches, const Log& log) {
  const std::lock_guard lock(changing_mutex_);
  if (!may_plan_) return base;
  if (in_place_ && (in_place_ == base || in_place_->base == base)) return in_place_;
  // A refit changes only the weights.
  const Revision* like = in_place_ && in_place_->base && in_place_->number == base->number ? in_place_.get() : nullptr;
  try {
    Blueprint blueprint = like != nullptr ? like->blueprint : plan_in_place(*base, caches, log);
    const auto next = std::make_shared<Revision>(
        Revision{base->number, std::move(blueprint), base->device, nullptr, std::move(caches), base});
    load(next, weights_, like, base->loaded.get());
    return in_place_ = next;
  } catch (const Error& error) {
    if (error.fault() == Fault::cancelled) return base;
    log.write(Severity::warning, "each run will copy the caches, for want of plans that update them in place: {}",
              error.what());
    return in_place_ = base;
  }
}

Weights Revisions::weights() const {
  const std::lock_guard lock(mutex_);
  return weights_;
}

ops::Weight Revisions::weight(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return find_weight(weights_, name);
}

void Revisions::refit(const NamedTensors& changed) {
  const std::lock_guard changing(changing_mutex_);
  Weights weights = weights_;
  for (const auto& [name, value] : changed) weights.at(name).value = value;
  const std::shared_ptr<const Revision> revision = latest();
  if (refits_in_place_ && revision->loaded->missing_weight().empty()) {
    refit_in_place(changed);
  } else {
    publish(revision->number, revision->blueprint, revision->device, weights);
  }
  const std::lock_guard lock(mutex_);
  weights_.swap(weights);
}

void Revisions::refit_in_place(const NamedTensors& changed) {
  std::vector<std::pair<std::shared_ptr<const Revision>, LoadedPlans::Refit>> refits;
  for (const std::weak_ptr<const Revision>& published : published_) {
    const std::shared_ptr<const Revision> revision = published.lock();
    if (!revision || !revision->loaded->missing_weight().empty()) continue;
    refits.emplace_back(revision, revision->loaded->prepare_refit(changed));
  }
  const std::lock_guard turn(turnstile_);
  const std::lock_guard alone(weights_in_use_);
  for (auto& [revision, refit] : refits) revision->loaded->commit(std::move(refit));
}

std::shared_lock<std::shared_mutex> Revisions::hold_weights() {
  if (!refits_in_place_) return {};
  const std::lock_guard turn(turnstile_);
  return std::shared_lock(weights_in_use_);
}

Origins Revisions::origins_of(uint32_t work_id) const {
  const std::lock_guard lock(mutex_);
  return origins_.at(work_id);
}

Layers Revisions::widen(uint32_t work_id, bool is_redone, const Log& log) {
  const std::lock_guard lock(changing_mutex_);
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
  publish(revision->number + 1, std::move(blueprint), revision->device, weights_);
  return widened;
}

}  // namespace ingot
