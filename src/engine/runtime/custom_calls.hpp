#pragma once

#include <map>

#include "engine/runtime/device_memory.hpp"
#include "graph/custom_operators.hpp"
#include "plan/backend.hpp"

namespace ingot {

/// Finds the operator of a Custom task that is no kernel. Null for a task of any other op.
std::unique_ptr<LoadedTask> load_custom_task(const Task& task, const Device& device);

/// One context's instances of custom operators, and their workspace.
class CustomCalls {
 public:
  explicit CustomCalls(Device& device) : device_(&device) {}
  ~CustomCalls() { drop_instances(); }
  CustomCalls(const CustomCalls&) = delete;
  CustomCalls& operator=(const CustomCalls&) = delete;

  /// `call.task` came from `load_custom_task`.
  void run(const Call& call, const Bindings& bindings, Stream stream);
  /// No run may be using the instances.
  void drop_instances();

  /// As those of Executor.
  void share_memory(SharedBlocks& blocks) const;
  void drop_memory() { workspace_ = {}; }
  void end_run() { outgrown_.clear(); }

 private:
  Device* device_;
  std::map<const LoadedTask*, std::unique_ptr<CustomInstance>> instances_;
  DeviceMemory workspace_;
  /// Earlier calls of the run in progress may still use these.
  SharedBlocks outgrown_;
};

}  // namespace ingot
