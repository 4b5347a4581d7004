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

/// What TensorRT's engines know and Ingot's do not. It is kept as the engine's note, in the form that
/// docs/from-tensorrt.md gives, and that trtexec and the Python module share.
struct Note {
  std::string name;
  /// 0 if the batch is explicit.
  int64_t max_batch = 0;
  std::vector<ProfileShapes> profiles;
};

std::string write_note(const Note& note);
/// Somebody else's text gives an empty note.
Note read_note(const std::string& json);

struct ParsedNode {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

std::vector<ParsedNode> read_nodes(const std::string& json);

struct Kernel {
  /// Those of its layers, joined by " + ".
  std::string name;
  double milliseconds = 0;
  std::string json;
};

/// Of a context's description, or of the first plan in an engine's.
std::vector<Kernel> read_kernels(const std::string& json);
std::string write_layers(const std::vector<Kernel>& kernels, const std::vector<std::string>& bindings);

/// Empty if the driver that it describes has no GPU.
std::string read_driver_path(const std::string& json);

}  // namespace nvinfer1::library
