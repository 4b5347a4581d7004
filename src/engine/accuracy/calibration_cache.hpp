#pragma once

#include "engine/accuracy/options.hpp"

// TensorRT's calibration cache: a line "TRT-<version>-<method>", then for each tensor a line "<name>: <hex>", where the
// digits are the bits of an f32 scale. The range is 127 times the scale.
namespace ingot {

/// Takes any version and method, and Windows line ends. Errors name the line.
Ranges read_calibration_cache(std::string_view cache);

/// Leaves out names that hold a line end, which the format cannot store.
std::string write_calibration_cache(const Ranges& ranges, CalibrationMethod method);

/// The name of a further entry, which says that a tensor is not to be quantised. Other readers pass over it.
inline std::string float_mark(const std::string& tensor) { return tensor + " (stays in floats)"; }

/// The name of a further entry, which says what weights the ranges were measured with. Other readers pass over it.
std::string weights_mark(const Graph& imported);
/// In its place, says that the ranges are meant for any weights.
inline constexpr std::string_view any_weights_mark = "(weights any)";
bool is_weights_mark(const std::string& name);

/// The range that a cache would give back, so that an engine is the same whether it is built from data or the cache.
double as_cached(double range);

/// Reads "entropy", "minmax", "percentile" or "percentile:99.9".
CalibrationMethod parse_calibration_method(std::string_view name);

}  // namespace ingot
