#pragma once

#include <filesystem>
#include <string>

namespace ingot::integrations {

/// Reads TensorRT's calibration cache, or the calibration.flatbuffers that onnxruntime's quantisation tool writes, and
/// gives the text of the former.
std::string read_calibration_table(const std::filesystem::path& path);

}  // namespace ingot::integrations
