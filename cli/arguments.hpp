#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pictures/resize.hpp"

namespace ingot::cli {

enum class ExitStatus : uint8_t { success = 0, failure = 1, bad_usage = 2 };

/// What one --shapes says, by input name.
using NamedShapes = std::map<std::string, std::vector<int64_t>>;

/// The flags that steer a lower precision.
struct AccuracyArguments {
  /// Files and folders of samples.
  std::vector<std::string> calibration;
  /// Empty unless given.
  std::string weights;
  std::string method;
  std::string cache;
  std::vector<std::pair<std::string, double>> ranges;
  /// Each is a pattern and a precision.
  std::vector<std::pair<std::string, std::string>> pins;
  double max_error = 0;
  /// Whether --input serves as a sample, for want of --calibration.
  bool samples_inputs = false;
};

enum class Resize : uint8_t { stretch, crop, pad };

/// The flags that turn a picture into a tensor.
struct PictureArguments {
  /// With the number after its colon: for a crop the shorter side, and for padding its grey.
  std::pair<Resize, std::optional<int64_t>> resize;
  Interpolation interpolation = Interpolation::bilinear;
  bool is_bgr = false;
  std::optional<double> divisor;
  /// Each has no number, one, or one for each channel.
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// What --generate says.
struct GenerationWork {
  static constexpr int64_t step_tokens = 1024;

  int64_t prompt = 0;
  int64_t new_tokens = 0;
  int64_t batch = 1;

  /// At most how many tokens the first request gets before the last has its first.
  int64_t head_start() const {
    return (batch - 1) * prompt / std::max<int64_t>(step_tokens - batch + 1, 1) + (batch > 1 ? 1 : 0);
  }
};

/// The command line, checked for its grammar but not against any file.
struct Arguments {
  ExitStatus (*command)(const Arguments&) = nullptr;
  std::string model;

  /// Empty unless given.
  std::string device;
  std::string precision;
  AccuracyArguments accuracy;
  std::vector<std::string> targets;
  std::vector<NamedShapes> shapes;
  std::vector<std::string> plugins;
  /// Patterns of names. An empty one stands for a model's usual weights.
  std::vector<std::string> refittable;
  /// Files to refit from.
  std::vector<std::string> weights;
  bool without_weights = false;
  int threads = 0;
  bool no_replan = false;
  std::string dump_folder;
  std::string tuning = "quick";
  int64_t max_rewrites = -1;
  std::string tactics;
  bool verbose = false;
  bool quiet = false;

  /// Each is FILE or NAME=FILE.
  std::vector<std::string> inputs;
  PictureArguments pictures;
  std::string output;
  std::string format = "npy";
  bool json = false;

  int repeats = 0;
  bool profile = false;
  std::string report;
  std::optional<GenerationWork> generation;

  std::string source;
  std::optional<double> tolerance;

  std::string program;
  std::string host;
  std::vector<std::string> libraries;
  double timeout_seconds = 60;
};

/// Gives a status if there is nothing left to do: it has printed help, the version or what is wrong.
std::variant<Arguments, ExitStatus> parse_arguments(int count, const char* const* words);

}  // namespace ingot::cli
