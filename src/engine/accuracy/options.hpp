#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/ops/packed.hpp"
#include "passes/optimize.hpp"

namespace ingot {

/// By a tensor's name: the largest magnitude that its quantised form holds.
using Ranges = std::map<std::string, double>;

/// How a range follows from the magnitudes that were seen.
struct CalibrationMethod {
  enum class Kind : uint8_t { entropy, minmax, percentile };

  Kind kind = Kind::entropy;
  double percentile = 99.99;
};

/// Sample inputs, which can be read only once, in order.
struct Samples {
  /// One tensor for each input, valid until the next call; or none, when there are no more batches.
  std::function<std::vector<Tensor>(int64_t batch, size_t input_count)> read;
  /// For showing progress; 0 if unknown.
  int64_t batch_count = 0;
};

/// What decides, beside the precision itself, how far each layer is lowered.
struct AccuracyOptions {
  Samples samples;
  CalibrationMethod method;
  /// It takes the place of calibrating, unless there are samples and it may be for other weights.
  std::optional<Ranges> cache;
  /// These win over the cache and over calibration.
  Ranges ranges;
  /// For tensors that have no other.
  std::optional<double> default_range;
  std::vector<Pin> pins;
  /// As in LayerPrecisions.
  std::optional<Encoding> weights;
  /// The most relative L2 error of any output on the samples; 0 is no limit.
  double max_error = 0;
  /// What the model calls values of the imported graph. A value may have several names.
  std::map<std::string, Value> names;
};

}  // namespace ingot
