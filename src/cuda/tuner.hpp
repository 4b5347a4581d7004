#pragma once

#include <memory>
#include <set>

#include "cuda/runtime/gpu.hpp"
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

 private:
  /// Makes the pool at least this large, and fills it with small numbers: zeros would run faster than real data.
  void reserve(int64_t bytes);

  std::shared_ptr<Gpu> gpu_;
  Resource stream_;
  Resource pool_;
  int64_t pool_bytes_ = 0;
  /// Many tasks try the same kernels, so they stay loaded.
  std::set<Resource> loaded_;
};

}  // namespace ingot::cuda
