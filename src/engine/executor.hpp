#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/context.hpp"
#include "engine/custom_calls.hpp"
#include "engine/device_memory.hpp"
#include "engine/loaded_plans.hpp"
#include "engine/shaped_plan.hpp"

namespace ingot {

/// Told how long a piece of work took, each time that it runs.
using WorkObserver = std::function<void(const Work& work, const Bindings& bindings, double milliseconds)>;

/// What one run works on. See `Context::enqueue`.
struct RunRequest {
  const ShapedPlan* shaped = nullptr;
  void* arena = nullptr;
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  Stream stream = nullptr;
  const OutputAllocator* allocator = nullptr;
  /// Takes the shapes of the outputs whose sizes depend on data.
  std::span<Ints> output_shapes;
  /// If there is one, the run waits for each piece of work.
  const WorkObserver* observer = nullptr;
};

/// Walks a plan's steps. It keeps its tables and memory from run to run, so a repeated run allocates nothing.
class Executor {
 public:
  /// Both outlive this.
  Executor(const Graph& graph, const LoadedPlans& loaded);

  void run(const RunRequest& request);

 private:
  void run_slices(const RunRequest& whole);
  void place_inputs();
  void place_outputs();
  void place_buffers();
  void deliver_outputs();
  void* allocate_output(size_t output, const Ints& shape, int64_t bytes) const;

  void run_block(int block);
  void perform(const steps::Calls& step);
  void perform(const steps::Host& step);
  void perform(const steps::Copy& step);
  void perform(const steps::Bind& step);
  void perform(const steps::Define& step);
  void perform(const steps::Check& step);
  void perform(const steps::If& step);
  void perform(const steps::Append& step);
  void perform(const steps::Loop& step);

  void call_custom_operator(const Work& work, const Task& task);
  void draw(int buffer);

  /// Readies a buffer to be written: one in the pool gets its size and its memory now.
  void claim(int buffer);
  /// Keeps the first `kept` bytes.
  void resize_in_pool(int buffer, int64_t bytes, int64_t kept);
  /// On a host device the tensor shares the buffer.
  Tensor fetch(int buffer, DType dtype, Ints shape);
  int64_t read(const Scalar& scalar);
  void copy(void* to, const void* from, int64_t bytes, CopyKind kind = CopyKind::within_device);
  Bindings& own_bindings();

  const Graph* graph_;
  const LoadedPlans* loaded_;
  Device* device_;
  std::vector<DeviceMemory> pool_;
  /// Blocks that the pool outgrew, which calls of this run may still use.
  std::vector<DeviceMemory> retired_;
  /// For the caller's buffers that are not aligned.
  std::vector<DeviceMemory> staged_inputs_;
  std::vector<DeviceMemory> staged_outputs_;
  std::unique_ptr<Queue> queue_;
  CustomCalls custom_calls_;
  /// How many Draws have run, and the results of the present batch of them.
  uint32_t draw_count_ = 0;
  DeviceMemory draws_;

  // The run in progress.
  RunRequest request_;
  const Plan* plan_ = nullptr;
  /// The shaped plan's, until a step binds a symbol; then `own_bindings_`.
  const Bindings* bindings_ = nullptr;
  Bindings own_bindings_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<const void*> slice_inputs_;
  std::vector<void*> slice_outputs_;
  /// By buffer.
  std::vector<void*> addresses_;
  Ints sizes_;
  std::vector<Call> calls_;
  std::vector<const Work*> work_of_calls_;
};

}  // namespace ingot
