#pragma once

#include <map>
#include <optional>

#include "engine/executor.hpp"
#include "engine/state_links.hpp"

namespace ingot {

/// What a Context remembers between runs: input shapes, memory and state.
class Runner {
 public:
  explicit Runner(const Engine& engine);

  const Engine& engine() const { return engine_; }
  Device& device() const { return loaded_->device(); }
  const PlanSet& plans() const { return loaded_->set(); }

  void set_input_shape(size_t input, std::span<const int64_t> shape);
  /// For the input shapes now set.
  const ShapedPlan& shaped();
  const Ints& output_shape(size_t output);
  void use_arena(void* memory, int64_t bytes);

  void enqueue(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream,
               const OutputAllocator& allocator, const WorkObserver* observer = nullptr);

  /// Sets the shapes, and returns the inputs' addresses on the device.
  std::vector<const void*> stage_inputs(const std::vector<Tensor>& inputs);
  /// Device memory for a caller who has none.
  void* staged_output(size_t output, int64_t bytes) { return staged_outputs_[output].reserve(device(), bytes); }

  void link_state(size_t output, size_t input);
  void reset_state();
  void set_state(size_t input, const Tensor& value);
  Tensor state(size_t input);

 private:
  void gather_input_shapes();
  void* arena(int64_t bytes);
  void run_with_state(RunRequest request);
  void check_input(size_t input, const Tensor& value) const;

  /// First, so that the device outlives all that is on it.
  Engine engine_;
  const Graph* graph_;
  const LoadedPlans* loaded_;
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
  Stream last_stream_ = nullptr;
  Executor executor_;
};

}  // namespace ingot
