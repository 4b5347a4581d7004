#pragma once

#include <memory>
#include <vector>

#include "engine/runtime/packer.hpp"
#include "graph/weights.hpp"

namespace ingot {

/// A PlanSet on a device: constants in its memory, weights packed and tasks loaded. Only a refit changes it.
class LoadedPlans {
 public:
  /// New constants, made ready beside those in use.
  struct Refit {
    std::vector<Tensor> values;
    /// By constant; null for one that stays as it is.
    std::vector<void*> addresses;
    std::shared_ptr<void> memory;
    std::shared_ptr<void> workspace;
  };

  /// `set` and `device` outlive this. The work of all the plans is numbered through, from `first_work_id` on. If any of
  /// `weights` has no value, nothing is loaded. Constants that a `lender` on the same device has already are shared.
  LoadedPlans(const PlanSet& set, Device& device, const Weights& weights, size_t first_work_id,
              const LoadedPlans* lender = nullptr);

  /// The name of a weight that it lacks, without which it cannot run; else empty.
  const std::string& missing_weight() const { return missing_weight_; }

  /// These two are for a device whose tasks read their weights where they lie. The first changes nothing.
  Refit prepare_refit(const NamedTensors& changed);
  /// Waits for the runs that have ended, and overwrites the constants. No run may be starting meanwhile.
  void commit(Refit refit);

  const PlanSet& set() const { return *set_; }
  Device& device() const { return *device_; }

  void* constant(int index) const { return constants_[index]; }
  /// A valid address for a tensor with no elements.
  void* nothing() const { return memory_.get(); }
  int64_t constant_bytes() const { return constant_bytes_; }
  /// By the number of a plan's work; null for what the reference does on the host.
  const std::vector<const LoadedTask*>& tasks(size_t plan) const { return tasks_by_plan_[plan]; }
  uint32_t first_work_id(size_t plan) const { return first_work_ids_[plan]; }

 private:
  bool lies_in_place(int constant) const { return packer_->lies_in_place(values_[constant]); }
  /// By constant: whether it is read only while tasks are loaded.
  std::vector<bool> find_only_packed() const;
  /// Returns, by constant, whether it has room on the device that is to be filled.
  std::vector<bool> place_constants();
  void borrow_constants(const LoadedPlans& lender);
  /// `constants` has, by input, the number of each fixed one and -1 for the others.
  std::unique_ptr<LoadedTask> load_task(const Task& task, const std::vector<int>& constants) const;
  void load_tasks();

  const PlanSet* set_;
  Device* device_;
  std::string missing_weight_;
  /// By constant; empty for one that a packing makes.
  std::vector<Tensor> values_;
  /// It is kept only if there may be a refit.
  std::optional<Packer> packer_;
  std::shared_ptr<void> memory_;
  std::shared_ptr<void> borrowed_memory_;
  std::vector<bool> is_only_packed_;
  /// What stands in a run for the constants that are only packed. Its pages are never written, so they take no memory.
  Tensor blank_;
  int64_t constant_bytes_ = 0;
  std::vector<void*> constants_;
  std::vector<std::unique_ptr<LoadedTask>> tasks_;
  std::vector<std::vector<const LoadedTask*>> tasks_by_plan_;
  std::vector<uint32_t> first_work_ids_;
};

}  // namespace ingot
