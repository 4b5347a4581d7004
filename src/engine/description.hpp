#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/build/options.hpp"

// What `inspect` and `bench --profile` show, as plain data.
namespace ingot {

/// The work of one node of a plan, at one shape.
struct KernelDescription {
  /// The core op, or those that were fused: "conv + add + max".
  std::string operation;
  Origins origins;
  /// How a GPU does it; empty on a host device.
  std::string tactic;
  /// The kernels that it launches on a GPU; 1 on a host device, and 0 for work that falls back on the host.
  int launches = 1;
  /// The device cannot compute it, so the reference does, on the host.
  bool on_host = false;
  Types inputs;
  Types results;
  double flops = 0;
  /// Read and written.
  int64_t bytes = 0;
  /// Only in a profile: the median, summed over the trips of any loop around it.
  double milliseconds = 0;
};

struct PlanDescription {
  std::string target;
  /// The shapes that it was tuned for, at which the figures here hold.
  NamedShapes shapes;
  int64_t arena_bytes = 0;
  /// In order, those of branches and loops too. Work that is done once, at load, is left out.
  std::vector<KernelDescription> kernels;
};

struct EngineDescription {
  /// The release that made the plans.
  std::string release;
  Precision precision = Precision::model;
  /// As in Blueprint.
  std::string weights;
  /// Of the portable graph's constants.
  int64_t weight_bytes = 0;
  /// What the constants take on the device; 0 if the engine is on none.
  int64_t device_weight_bytes = 0;
  /// How often each core op occurs in the portable graph.
  std::map<std::string, int64_t> operators;
  /// Whether the elements of an input can make a run fail, by an index out of range or an overflow of FP16.
  bool can_fail = false;
  SqueezedAxes squeezed_axes;
  std::vector<PlanDescription> plans;
  /// The targets of plans that another release made, which this one cannot read.
  std::vector<std::string> stale_targets;
};

}  // namespace ingot
