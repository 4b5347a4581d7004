#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/runtime/cancellation.hpp"
#include "engine/runtime/context.hpp"
#include "engine/runtime/custom_calls.hpp"
#include "engine/runtime/device_memory.hpp"
#include "engine/runtime/draw_counters.hpp"
#include "engine/runtime/loaded_plans.hpp"
#include "engine/runtime/shaped_plan.hpp"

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
  bool is_captured = false;
};

/// Walks a plan's steps. It keeps its tables and memory from run to run, so a repeated run allocates nothing.
class Executor {
 public:
  /// Both outlive this.
  Executor(const Graph& graph, const LoadedPlans& loaded);

  /// Goes on with other plans of the same graph.
  void switch_to(const LoadedPlans& loaded);

  Queue& queue() const { return *queue_; }
  Cancellation& cancellation() { return cancellation_; }
  /// For work that the caller has given no stream for.
  Stream own_stream();

  /// Returns false if it has stopped early, because the queue's status holds a failure.
  [[nodiscard]] bool run(const RunRequest& request);
  /// Releases what the run has outgrown. It follows the queue's `end_run`.
  void end_run();

  /// Adds the device memory that the run uses.
  void share_memory(SharedBlocks& blocks) const;
  /// Later runs get working memory of their own.
  void drop_memory();

 private:
  /// Unwinds a run whose status holds a failure.
  struct Stopped : std::exception {};

  void run_plan(const RunRequest& request);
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
  /// On a GPU this is worth doing after each wait, since sizes and branches must not follow from garbage.
  void stop_if_failed() const;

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
  std::shared_ptr<void> own_stream_;
  DrawCounters draw_counters_;
  CustomCalls custom_calls_;
  /// Destroying it waits for the runs, so it comes after all that they use.
  std::unique_ptr<Queue> queue_;
  Cancellation cancellation_;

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
