#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/registry.hpp"
#include "engine/accuracy/options.hpp"
#include "graph/weights.hpp"
#include "onnx/model_source.hpp"

namespace ingot {

/// Input shapes, by input name.
using NamedShapes = std::map<std::string, Ints>;

/// These are for finding faults and for experiments.
struct DebugOptions {
  /// The optimiser stops rewriting after this many rewrites, if it is set.
  std::optional<int64_t> max_rewrites;
  /// See `Compiler::prefer_tactics`.
  std::string tactics;
};

struct BuildOptions {
  DeviceOptions device;
  /// If there are any, plans are made for these in place of `device`, and the engine can only be described and saved.
  /// Each is an architecture such as "sm_86", which needs no GPU, or a device's name, which is opened and tuned on.
  std::vector<std::string> targets;
  Precision precision = Precision::model;
  /// One plan is tuned for each. They are hints: any valid shape runs, and an input may be left out.
  std::vector<NamedShapes> shapes;
  Tuning tuning = Tuning::quick;
  AccuracyOptions accuracy;
  DebugOptions debug;
  /// The caller's text, which the engine keeps.
  std::string note;
  /// From the Network. A weight that is among these is built as a constant.
  ConstantDigests constant_digests;
  /// These are from the Network too.
  SqueezedAxes squeezed_axes;
  std::shared_ptr<const ModelSource> source;
};

struct LoadOptions {
  DeviceOptions device;
  /// Whether a file with no plan for this device and release is planned again. If not, it is refused.
  bool replan = true;
};

}  // namespace ingot
