#pragma once

#include <memory>
#include <vector>

#include "plan/plan.hpp"

namespace ingot {

/// Kernels may count on this much of every operand.
inline bool is_aligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 16 == 0; }

/// A PlanSet on a device: constants in its memory, weights packed and tasks loaded. It is immutable.
class LoadedPlans {
 public:
  /// `set` and `device` outlive this. The work of all the plans is numbered through, from `first_work_id` on.
  LoadedPlans(const PlanSet& set, Device& device, size_t first_work_id = 0);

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
  bool lies_in_place(const Fixed& constant) const;
  /// By constant: whether it is read only while tasks are loaded.
  std::vector<bool> find_only_packed() const;
  /// Returns, by constant, whether it stays on the device.
  std::vector<bool> place_constants();
  void pack_weights(const std::vector<bool>& stays);
  void upload(int constant);
  /// `constants` has, by input, the number of each fixed one and -1 for the others.
  std::unique_ptr<LoadedTask> load_task(const Task& task, const std::vector<int>& constants) const;
  void load_tasks();

  const PlanSet* set_;
  Device* device_;
  /// For the work of loading.
  std::shared_ptr<void> stream_;
  std::shared_ptr<void> memory_;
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
