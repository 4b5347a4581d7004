#pragma once

#include <memory>
#include <optional>
#include <set>

#include "cuda/runtime/launch.hpp"
#include "graph/tensor.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Times launches on a GPU as they will run in an engine: in a CUDA graph, overlapped, with weights that come from
/// memory and activations that are in the cache if they fit.
class Tuner {
 public:
  explicit Tuner(std::shared_ptr<Gpu> gpu);

  const Gpu& gpu() const { return *gpu_; }

  /// The microseconds that each contender's launches take for the task at these sizes.
  std::vector<double> time(const Task& task, const Shape& scratch, std::span<const std::vector<Launch>> contenders,
                           const Bindings& sizes);

  /// Runs the contenders in order, on the same inputs, until two give the same results, and returns the earlier of
  /// those. A compiler's fault is unlikely to spoil two kernels in the same way.
  std::optional<size_t> first_confirmed(const Task& task, const Shape& scratch,
                                        std::span<const std::vector<Launch>> contenders, const Bindings& sizes);

 private:
  /// Makes the pool at least this large.
  void reserve(int64_t bytes);
  /// Repeats a pattern through a part of the pool.
  void fill(int64_t offset, int64_t bytes, std::span<const std::byte> pattern);
  /// Adds launches whose operands lie at these offsets in the pool.
  void bind(std::vector<BoundLaunch>& chain, const std::vector<Launch>& launches, const Ints& offsets,
            const Bindings& sizes);
  /// Runs the launches, and reads the `cross_check_ranges` of each result.
  std::vector<Tensor> sample_results(const Task& task, const Ints& offsets, const std::vector<Launch>& launches,
                                     const Bindings& sizes);

  std::shared_ptr<Gpu> gpu_;
  Resource stream_;
  Resource pool_;
  int64_t pool_bytes_ = 0;
  /// Many tasks try the same kernels, so they stay loaded.
  std::set<Resource> loaded_;
};

}  // namespace ingot::cuda
