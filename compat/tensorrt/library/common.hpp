#pragma once

#include <NvInfer.h>

#include <ingot/ingot.hpp>
#include <optional>
#include <sstream>

// The library behind TensorRT's headers. It is compiled as release 10, so Dims is Dims64.
namespace nvinfer1::library {

using ingot::Shape;
using ingot::Value;
using Values = std::vector<Value>;

inline constexpr Dims no_dims = {-1, {}};

/// The major number of a NV_TENSORRT_VERSION.
inline int release_of(int32_t version) { return version >= 100000 ? version / 10000 : version / 1000; }

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw ingot::Error(INGOT_ERROR_INVALID, text(parts...));
}

template <typename... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(parts...);
}

inline std::string or_empty(const char* given) { return given ? given : ""; }
inline std::string quote(const std::string& name) { return '"' + name + '"'; }
/// As "[1, 3, 224, 224]".
std::string shape_text(const Shape& shape);

template <typename Items>
bool has_index(const Items& items, int64_t index) {
  return index >= 0 && index < std::ssize(items);
}

/// All four throw for what the other side cannot say.
Shape shape_of(const Dims& dims);
Dims dims_of(const Shape& shape);
ingot::DataType ingot_type(DataType type);
DataType tensorrt_type(ingot::DataType type);

/// No value if it has none of that name.
Value find_in(ingot::Network network, const std::string& name);

bool is_float(ingot::DataType type);
bool is_static(const Shape& shape);
int64_t count_of(const Shape& shape);
int64_t bytes_of(DataType type, const Shape& shape);

/// Gives the exception that is being handled to the object's recorder, or else to its logger.
void report_failure(const detail::Fallible& object) noexcept;
/// Passes Ingot's messages on to the object's logger.
ingot::Options::Log log_of(const detail::Fallible& object);
void warn(const detail::Fallible& object, const std::string& message);

/// TensorRT's functions do not throw: they report, and return a value that means failure.
template <typename Result, typename Body>
Result attempt(const detail::Fallible& object, Result on_failure, const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    report_failure(object);
    return on_failure;
  }
}

template <typename Body>
bool attempt(const detail::Fallible& object, const Body& body) noexcept {
  return attempt(object, false, [&] { return body(), true; });
}

/// Implements an interface that reports where the object that made it does.
template <typename Interface>
class Reporting : public Interface {
 protected:
  explicit Reporting(ILogger* logger) { this->mLogger = logger; }
  explicit Reporting(const detail::Fallible& maker) : Reporting(maker.getLogger()) {
    this->mRecorder = maker.getErrorRecorder();
  }
};

/// Returns it, and keeps it for getLogger.
ILogger* adopt_logger(void* logger);

IHostMemory* make_host_memory(std::string bytes);

}  // namespace nvinfer1::library
