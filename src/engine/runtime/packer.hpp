#pragma once

#include <map>
#include <memory>

#include "plan/plan.hpp"

namespace ingot {

/// Kernels may count on this much of every operand.
inline bool is_aligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 16 == 0; }

/// Puts the constants of a PlanSet on a device: copies those that the host has, and runs the packings for the rest.
class Packer {
 public:
  /// `set` and `device` outlive this.
  Packer(const PlanSet& set, Device& device) : set_(&set), device_(&device), stream_(device.make_stream()) {}

  Stream stream() const { return stream_.get(); }

  /// Whether the device can read these elements where the host has them.
  bool lies_in_place(const Tensor& value) const;

  /// Writes the `wanted` constants to their `addresses`, and waits. Others that have an address are there already.
  /// `values` has the elements of those that no packing makes. All three lists are by constant.
  /// What only packings read is in a workspace from its first use to its last. That is returned, to be released.
  std::shared_ptr<void> fill(const std::vector<bool>& wanted, std::vector<void*> addresses,
                             const std::vector<Tensor>& values);

  /// Marks the constants that are made from those that are marked.
  void mark_dependents(std::vector<bool>& marked) const;

 private:
  /// In order, those that the wanted constants need.
  std::vector<const Packing*> choose_packings(std::vector<bool> wanted, const std::vector<void*>& addresses) const;
  void upload(const Tensor& value, void* address) const;
  void run(const Packing& packing, const std::vector<void*>& addresses, Queue& queue);
  void require_no_failure(Queue& queue) const;

  const PlanSet* set_;
  Device* device_;
  std::shared_ptr<void> stream_;
  /// By number.
  std::map<int, std::unique_ptr<LoadedTask>> tasks_;
};

}  // namespace ingot
