#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/engine.hpp"

namespace ingot {

class Runner;

/// Gives device memory for an output, once its shape is known. It may give null for 0 bytes. The shape lacks the axes
/// that a Squeeze has removed in this run, which `Context::output_shape` keeps.
using OutputAllocator = std::function<void*(size_t output, const Ints& shape, int64_t bytes)>;

/// Runs an engine, on one thread at a time. Its runs share memory, so each follows the one before, whatever their
/// streams. Inputs and outputs are dense and row-major, and are numbered as the engine lists them.
class Context {
 public:
  explicit Context(const Engine& engine);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Engine& engine() const;

  /// Takes what the engine has to say during this context's runs.
  void set_log(std::function<void(Severity, const std::string&)> log);
  /// A long run asks this about ten times a second, between kernels, and stops if it returns true.
  void set_cancellation(const std::function<bool()>& is_wanted);

  /// Needed only for inputs with symbolic sizes, and lasts until it is set again. The rank and the constant sizes are
  /// checked here; sizes that must agree between inputs are checked at the next use.
  void set_input_shape(size_t input, std::span<const int64_t> shape);

  /// For the input shapes now set. A size that depends on data is -1 until a run, and afterwards that run's.
  const Ints& output_shape(size_t output);

  /// The working memory that the input shapes now set need, apart from tensors whose sizes depend on data.
  int64_t arena_bytes();
  /// Works in the caller's 256-byte aligned device memory from now on; null goes back to the context's own. An arena
  /// holds nothing between runs, so contexts that run in turn may share one.
  void use_arena(void* memory, int64_t bytes);

  /// Starts a run on buffers in the device's memory, and on a GPU returns without waiting, unless a size or a branch
  /// depends on data. Inputs may overlap each other, but an output may overlap nothing. A null output is asked of
  /// `allocator`; one whose size depends on data must be null. Buffers that are not 16-byte aligned cost a copy.
  /// If an earlier run is known to have failed, it throws that failure and starts nothing.
  void enqueue(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream = nullptr,
               const OutputAllocator& allocator = {});

  /// The same, but it waits. So it throws this run's own failure, and after an overflow of f16 it runs again.
  void execute(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream = nullptr,
               const OutputAllocator& allocator = {});
  /// Waits for the runs that were enqueued, and throws if one has failed.
  void wait();
  /// Throws if an enqueued run, or a replay of a captured one, is known to have failed. Otherwise it does not wait.
  void check();

  /// Sets the shapes, and executes on host memory. If the engine has kept its model, this and the next two plan for
  /// the inputs where they must.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  /// Copies the inputs to the device, warms up, and returns the milliseconds that each of `repeats` runs took.
  std::vector<double> time(const std::vector<Tensor>& inputs, int repeats);
  /// Gives the time that each kernel adds to a run, in the order of their first runs.
  std::vector<KernelDescription> profile(const std::vector<Tensor>& inputs, int repeats);
  /// The kernels of the plan that serves the input shapes now set.
  std::vector<KernelDescription> kernels();

  /// Makes an output the next run's input, kept on the device: a recurrent state, a key-value cache. Both keep their
  /// places in every list, but their entries are ignored, and `run` returns an empty tensor for the output. The state
  /// starts as zeros of the input's shape, in which a size that grows from run to run is 0 unless it was set.
  void link_state(size_t output, size_t input);
  /// Puts every state back to its start.
  void reset_state();
  /// Both use the stream of the last run, which must still exist.
  void set_state(size_t input, const Tensor& value);
  Tensor state(size_t input);

 private:
  /// Throws if the engine is deferred.
  Runner& own();
  Runner& runner_for(const std::vector<Tensor>& inputs);
  /// That of the last run.
  Runner& latest() { return latest_ ? *latest_ : own(); }

  std::unique_ptr<Runner> runner_;
  /// For the engines that runs have made from the model.
  std::map<std::shared_ptr<const Engine>, std::unique_ptr<Runner>> variants_;
  /// One of those, or null.
  Runner* latest_ = nullptr;
  std::function<bool()> is_cancelled_;
};

}  // namespace ingot
