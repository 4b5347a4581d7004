#pragma once

#include <span>
#include <vector>

#include "cuda/runtime/gpu.hpp"

namespace ingot::cuda {

/// Where a kernel reports a failure, and under which number.
struct Reporting {
  /// The GPU's address of a RunStatus. If it is null, nothing is reported.
  void* status = nullptr;
  uint32_t work_id = 0;
};

/// A Launch with its sizes known and its arguments laid out for the driver.
class BoundLaunch {
 public:
  /// `launch` must outlive this. `function` is its loaded kernel, and `position` its place in the run.
  BoundLaunch(const Driver& driver, const Launch& launch, Resource function, const Bindings& bindings, size_t position,
              Reporting reporting = {});

  /// Points the arguments at these operands, and returns whether any has moved.
  bool bind(std::span<void* const> operands);

  bool is_empty() const { return grid_[0] == 0 || grid_[1] == 0 || grid_[2] == 0; }
  bool allows_dependent_launch() const { return launch_->kernel->allows_dependent_launch; }

  /// `after_ours` says that the stream's last work is a kernel of the same run, which this one may overlap.
  void enqueue(Handle stream, bool after_ours);
  /// Points into this object.
  KernelNode describe();

 private:
  /// A TensorMapRecipe in the driver's terms.
  struct MapSettings {
    const TensorMapRecipe* recipe;
    std::vector<uint64_t> sizes;
    std::vector<uint64_t> strides;
    std::vector<int> lower_corner;
    std::vector<int> upper_corner;
  };

  struct Slot {
    /// -1 for a size.
    int operand = -1;
    int64_t offset = 0;
    /// An address or a size. A 32-bit size is its first half.
    uint64_t word = 0;
    int map = -1;
  };

  void encode(TensorMap& map, const MapSettings& settings, uint64_t address) const;

  const Driver* driver_;
  const Launch* launch_;
  Resource function_;
  std::array<unsigned, 3> grid_ = {};
  std::vector<Slot> slots_;
  std::vector<MapSettings> map_settings_;
  std::vector<TensorMap> maps_;
  std::vector<void*> arguments_;
};

/// Launches that run one after another, as a CUDA graph.
class LaunchGraph {
 public:
  LaunchGraph(Gpu& gpu, std::span<BoundLaunch> launches);

  /// Takes over the arguments that the launch at this position has now.
  void update(size_t position, BoundLaunch& launch);
  void enqueue(Handle stream) const;

 private:
  const Driver* driver_;
  Resource graph_;
  Resource executable_;
  std::vector<Handle> nodes_;
};

}  // namespace ingot::cuda
