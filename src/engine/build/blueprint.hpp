#pragma once

#include <string>
#include <vector>

#include "graph/weights.hpp"
#include "onnx/model_source.hpp"
#include "passes/optimize.hpp"
#include "passes/precision/widening.hpp"
#include "plan/plan.hpp"

namespace ingot {

/// What an engine file holds. It needs no device.
struct Blueprint {
  /// The release that made the plans, for people.
  std::string release;
  Precision precision = Precision::model;
  GraphPtr portable;
  /// Each target has one plan for each. They have a value for every input symbol.
  std::vector<Bindings> hints;
  std::vector<PlanSet> plan_sets;
  /// The targets of plans that were made by another build of Ingot, and so were not read.
  std::vector<std::string> stale_targets;
  /// The ranges that the build used. The file does not hold them.
  std::string calibration_cache;
  std::string note;
  /// The layers that the build moved to f16, whose overflow is therefore Ingot's to mend. The model's own are not,
  /// and those that cannot overflow are left out.
  Layers narrowed;
  ConstantDigests constant_digests;
  /// It applies to any later plans too. The file does not hold it.
  Tuning tuning = Tuning::quick;
  SqueezedAxes squeezed_axes;
  /// Only if runs may have to import it again. If all must, `portable` is empty.
  std::shared_ptr<const ModelSource> source;
  /// How the build quantised the weights: "int4", "int8" or "fp8", or "model" if it left them alone.
  std::string weights = "model";
};

/// As "0.1.0".
std::string_view release_name();
/// A digest of Ingot's sources. Plans carry it, so any change to how they are made, stored or run sets old ones aside,
/// whether or not someone remembered to raise a version number.
std::string_view build_id();

}  // namespace ingot
