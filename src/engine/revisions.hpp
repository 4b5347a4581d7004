#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "engine/build/blueprint.hpp"
#include "engine/runtime/loaded_plans.hpp"

namespace ingot {

/// An engine's network at one time, with its plans loaded. It is immutable.
struct Revision {
  /// From 0.
  int number = 0;
  Blueprint blueprint;
  /// Both are null if the engine can only be described and saved.
  std::shared_ptr<Device> device;
  std::unique_ptr<LoadedPlans> loaded;
};

/// An engine gets a new revision each time that layers overflow f16 and are widened. Contexts move on to it at their
/// next run, and captured graphs keep the one that they have. Threads may share this.
class Revisions {
 public:
  Revisions(Blueprint first, std::shared_ptr<Device> device, bool may_plan);

  std::shared_ptr<const Revision> latest() const;
  bool is_latest(const Revision& revision) const { return revision.number == latest_number_; }

  /// The layers of a call of any revision.
  Origins origins_of(uint32_t work_id) const;

  /// Makes a revision in which this call's work is in f32, and returns the layers that have changed: none if another
  /// thread was first to make one. Unless the run `is_redone`, which would show what else overflows, it widens all that
  /// the large values may reach.
  Layers widen(uint32_t work_id, bool is_redone, const Log& log);

 private:
  void publish(Blueprint blueprint, std::shared_ptr<Device> device);

  bool may_plan_;
  /// It is held while planning, which must not hold up the contexts that only ask for `latest`.
  std::mutex widening_mutex_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Revision> latest_;
  std::atomic<int> latest_number_ = -1;
  /// By work id, for the revisions before the latest.
  std::vector<Origins> earlier_origins_;
};

}  // namespace ingot
