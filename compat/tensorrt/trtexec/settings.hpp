#pragma once

#include <map>
#include <string>
#include <vector>

#include "flags.hpp"

namespace ingot::cli::trtexec {

/// Names may hold a '*'. A part that was not given is filled from the others.
struct ShapeProfile {
  NamedShapes min;
  NamedShapes opt;
  NamedShapes max;
};

struct Schedule {
  int iterations = 10;
  double warm_up_ms = 200;
  /// Negative for no end.
  double duration_seconds = 3;
  double sleep_ms = 0;
  double idle_ms = 0;
  int streams = 1;
  bool transfers = true;
  bool spin_wait = false;
};

/// Something that may be printed, written to a JSON file, or both.
struct Report {
  bool dump = false;
  std::string file;

  bool wanted() const { return dump || !file.empty(); }
};

/// Each tensor's name, and its file.
using TensorFiles = std::vector<std::pair<std::string, Flag>>;

struct ReferencePair {
  TensorFiles inputs;
  TensorFiles references;
};

struct AccuracyCheck {
  std::string algorithm = "L0";
  double atol = 1e-5;
  double rtol = 1e-5;
  /// 0 is none.
  double threshold = 0;
};

/// A release of TensorRT whose flags and output can be followed.
struct Release {
  int major = 0;
  /// The two forms that scripts look for.
  std::string_view name;
  std::string_view number;
};

/// The one that INGOT_TENSORRT_VERSION names, or else release 10.
const Release& followed_release();

enum class LayerDetail : uint8_t { none, names, full };

/// What --int8, --fp8 and --best come to depends on the model.
enum class Quantization : uint8_t { none, int8, fp8, best };

/// The command line, checked for its grammar but not against any file.
struct Settings {
  std::string onnx;
  std::string load_engine;
  std::string save_engine;
  std::vector<std::string> plugins;
  /// As Ingot names it, for a build that is not quantized.
  std::string precision;
  Quantization quantization = Quantization::none;
  std::string calibration_cache;
  /// Patterns for the names of layers, and their precisions.
  std::vector<std::pair<std::string, std::string>> pins;
  int device = 0;
  std::string tuning = "quick";
  bool verbose = false;
  std::vector<ShapeProfile> profiles;
  std::optional<Flag> input_formats;
  std::optional<Flag> output_formats;

  bool refittable = false;
  bool strip_weights = false;
  std::string refit_onnx;
  bool dump_refit = false;
  bool time_refit = false;

  bool skip_inference = false;
  bool time_deserialize = false;
  bool plan_version_only = false;
  int use_profile = 0;
  NamedShapes shapes;
  /// By the number that --refPair gives. The first one's inputs are those that are timed.
  std::map<int, ReferencePair> pairs;
  AccuracyCheck accuracy;
  Schedule schedule;

  int average_runs = 10;
  std::vector<double> percentiles = {90, 95, 99};
  std::string times_file;
  Report output;
  Report profile;
  Report layers;
  LayerDetail layer_detail = LayerDetail::names;
  bool separate_profile_run = false;
  bool dump_raw_bindings = false;
  bool dump_shape_profiles = false;

  const std::string& model() const { return load_engine.empty() ? onnx : load_engine; }
};

/// Warns of the flags that have no effect, and throws for those that cannot be honoured.
Settings read_settings(Flags flags);

std::string_view help_text();

}  // namespace ingot::cli::trtexec
