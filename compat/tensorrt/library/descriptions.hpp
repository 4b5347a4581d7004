#pragma once

#include <array>
#include <map>

#include "common.hpp"

// The one place that reads or writes JSON.
namespace nvinfer1::library {

/// By OptProfileSelector.
using Bounds = std::array<Shape, 3>;
/// By the name of an input.
using ProfileShapes = std::map<std::string, Bounds>;

inline const Shape& bound(const Bounds& bounds, OptProfileSelector which) { return bounds.at(static_cast<int>(which)); }

/// A layer's use of the weights with some name.
struct WeightsUse {
  std::string layer;
  WeightsRole role = WeightsRole::kANY;
  std::string weights;
};

/// What TensorRT's engines know and Ingot's do not. It is kept as the engine's note, in the form that
/// docs/reference/from-tensorrt.md gives, and that trtexec shares.
struct Note {
  std::string name;
  /// The release that it was built for, or 0 if it does not say.
  int release = 0;
  /// 0 if the batch is explicit.
  int64_t max_batch = 0;
  std::vector<ProfileShapes> profiles;
  /// By profile, the bounds on the elements of each input that is a shape tensor.
  std::vector<ProfileShapes> values;
  /// The other tensors in the host's memory. Those that are outputs are shape tensors.
  std::vector<std::string> on_host;
  /// By output, the input that it updates.
  std::map<std::string, std::string> aliases;
  /// For a refittable engine.
  std::vector<WeightsUse> roles;
};

std::string write_note(const Note& note);
/// Somebody else's text gives an empty note.
Note read_note(const std::string& json);

struct Kernel {
  /// Those of its layers, joined by " + ".
  std::string name;
  double milliseconds = 0;
  std::string json;
};

/// Of a context's description, or of the first plan in an engine's.
std::vector<Kernel> read_kernels(const std::string& json);
/// Release 11 describes each tensor where earlier ones name each binding.
std::string write_layers(const std::vector<Kernel>& kernels, const ICudaEngine& engine, int release);
int64_t read_weight_bytes(const std::string& json);

}  // namespace nvinfer1::library
