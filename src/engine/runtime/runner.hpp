#pragma once

#include <map>
#include <optional>

#include "engine/runtime/executor.hpp"
#include "engine/runtime/run_failures.hpp"
#include "engine/runtime/state_links.hpp"

namespace ingot {

/// The caller's side of one run. See `Context::enqueue`.
struct RunArguments {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  Stream stream = nullptr;
  const OutputAllocator* allocator = nullptr;
  const WorkObserver* observer = nullptr;
};

/// What a Context remembers between runs: input shapes, memory and state.
class Runner {
 public:
  explicit Runner(const Engine& engine);

  const Engine& engine() const { return engine_; }
  Device& device() const { return *revision_->device; }
  const PlanSet& plans() const { return revision_->loaded->set(); }
  bool has_states() const { return !links_.empty(); }
  Stream own_stream() { return executor_.own_stream(); }

  void set_log(std::function<void(Severity, const std::string&)> log) { log_.on_message = std::move(log); }
  const Log& log() const { return log_; }
  void set_cancellation(const std::function<bool()>& is_wanted);

  /// Starts any call that uses the plans: moves on to the engine's latest.
  void begin_call();

  void set_input_shape(size_t input, std::span<const int64_t> shape);
  /// For the input shapes now set.
  const ShapedPlan& shaped();
  const Ints& output_shape(size_t output);
  void use_arena(void* memory, int64_t bytes);

  /// These are as in Context.
  void enqueue(const RunArguments& arguments);
  void execute(const RunArguments& arguments);
  void wait();
  void check();

  /// Sets the shapes, and returns the inputs' addresses on the device.
  std::vector<const void*> stage_inputs(const std::vector<Tensor>& inputs);
  /// Device memory for a caller who has none.
  void* staged_output(size_t output, int64_t bytes) { return staged_outputs_[output].reserve(device(), bytes); }

  void link_state(size_t output, size_t input);
  void reset_state();
  void set_state(size_t input, const Tensor& value);
  Tensor state(size_t input);

 private:
  class RunScope;

  /// Moves on to the engine's latest plans, or once all its caches are linked, to those that update them in place.
  void choose_plans();
  void gather_input_shapes();
  void* arena(int64_t bytes);
  Ints squeezed(size_t output, const Ints& shape) const;
  /// Returns the failure that the run is known to have met. One that does not wait may meet one later.
  std::optional<RunFailure> attempt(const RunArguments& arguments, bool waits);
  bool run_with_state(RunRequest request);
  Stream stream_for_state() { return last_stream_ ? *last_stream_ : own_stream(); }
  void check_input(size_t input, const Tensor& value) const;

  /// First, so that the device outlives all that is on it.
  Engine engine_;
  std::shared_ptr<const Revision> revision_;
  /// It gives the inputs and the outputs, which are the same in every revision.
  GraphPtr graph_;
  Log log_;
  std::optional<std::string> batch_symbol_;

  std::vector<std::optional<Ints>> given_shapes_;
  /// Those given and those of the states.
  std::vector<std::optional<Ints>> input_shapes_;
  std::map<std::vector<std::optional<Ints>>, ShapedPlan> remembered_;
  /// Null after a shape changes.
  const ShapedPlan* shaped_ = nullptr;
  std::vector<Ints> output_shapes_;
  /// Whether the sizes in `output_shapes_` that depend on data come from a run on the shapes given.
  bool has_run_ = false;

  DeviceMemory own_arena_;
  std::span<std::byte> lent_arena_;
  std::vector<DeviceMemory> staged_inputs_;
  std::vector<DeviceMemory> staged_outputs_;
  StateLinks links_;
  std::vector<const void*> linked_inputs_;
  std::vector<void*> linked_outputs_;
  std::optional<Stream> last_stream_;
  /// As `Queue::begin_run` gave it for the last run.
  uint64_t last_capture_ = 0;
  bool has_unwaited_runs_ = false;
  Executor executor_;
  std::shared_ptr<SharedStatus> status_;
};

}  // namespace ingot
