#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "engine/build/blueprint.hpp"
#include "engine/caches.hpp"
#include "engine/runtime/loaded_plans.hpp"

namespace ingot {

/// An engine's network at one time, with its plans loaded.
struct Revision {
  /// How often layers have been widened.
  int number = 0;
  /// Its weights have no values.
  Blueprint blueprint;
  /// Both are null if the engine can only be described and saved.
  std::shared_ptr<Device> device;
  std::unique_ptr<LoadedPlans> loaded;
  /// If the plans update caches in place: those, and the revision in whose graph they were found.
  std::vector<KvCache> caches;
  std::shared_ptr<const Revision> base;
};

/// An engine gets a new revision each time that layers overflow f16 and are widened, and when a refit cannot be done in
/// place. Contexts move on to it at their next run, and captured graphs keep the one that they have. Threads may share
/// this.
class Revisions {
 public:
  /// `lender` is as in LoadedPlans, and may be null.
  Revisions(Blueprint first, std::shared_ptr<Device> device, bool may_plan, const LoadedPlans* lender);

  std::shared_ptr<const Revision> latest() const;
  bool is_latest(const Revision& revision) const {
    return (revision.base ? revision.base.get() : &revision) == latest_address_;
  }
  /// The same network, planned to update these caches in place. It is `base` if there can be no such plans.
  std::shared_ptr<const Revision> in_place(const std::shared_ptr<const Revision>& base, std::vector<KvCache> caches,
                                           const Log& log);

  /// The layers of a call of any revision.
  Origins origins_of(uint32_t work_id) const;

  /// Makes a revision in which this call's work is in f32, and returns the layers that have changed: none if another
  /// thread was first to make one. Unless the run `is_redone`, which would show what else overflows, it widens all that
  /// the large values may reach.
  Layers widen(uint32_t work_id, bool is_redone, const Log& log);

  Weights weights() const;
  ops::Weight weight(const std::string& name) const;
  /// `changed` has the names and types of weights, and its tensors are kept. A failure changes nothing.
  void refit(const NamedTensors& changed);
  /// A run holds this while it is being enqueued, so that no refit comes between two of its kernels.
  std::shared_lock<std::shared_mutex> hold_weights();

 private:
  void publish(int number, Blueprint blueprint, std::shared_ptr<Device> device, const Weights& weights,
               const LoadedPlans* lender = nullptr);
  /// With the work ids of `like`, or if that is null with new ones.
  void load(const std::shared_ptr<Revision>& revision, const Weights& weights, const Revision* like,
            const LoadedPlans* lender);
  void refit_in_place(const NamedTensors& changed);

  bool may_plan_;
  /// It is held while planning or refitting, which must not hold up the contexts that only ask for `latest`.
  std::mutex changing_mutex_;
  /// Those that contexts or captured graphs may still be using.
  std::vector<std::weak_ptr<const Revision>> published_;
  /// The last that `in_place` has returned.
  std::shared_ptr<const Revision> in_place_;
  bool refits_in_place_ = false;
  std::shared_mutex weights_in_use_;
  /// A refit holds this while it waits, since runs that overlap would otherwise keep it out for ever.
  std::mutex turnstile_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Revision> latest_;
  std::atomic<const Revision*> latest_address_ = nullptr;
  Weights weights_;
  /// By work id.
  std::vector<Origins> origins_;
};

/// With its weights' values taken from `weights`. Those that are not there get none.
Blueprint with_weights(Blueprint blueprint, const Weights& weights);

}  // namespace ingot
