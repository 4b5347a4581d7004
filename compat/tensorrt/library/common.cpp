#include "common.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

namespace nvinfer1::library {
namespace {

/// In the order of DataType.
constexpr std::array<ingot::DataType, EnumMax<DataType>()> ingot_types = {
    INGOT_FLOAT32,       INGOT_FLOAT16,  INGOT_INT8,  INGOT_INT32, INGOT_BOOL,        INGOT_UINT8,
    INGOT_FLOAT8_E4M3FN, INGOT_BFLOAT16, INGOT_INT64, INGOT_INT4,  INGOT_FLOAT4_E2M1, INGOT_FLOAT8_E8M0};

std::atomic<ILogger*> latest_logger;

ErrorCode code_of(ingot_status status) {
  switch (status) {
    case INGOT_ERROR_INVALID:
    case INGOT_ERROR_FILE: return ErrorCode::kINVALID_ARGUMENT;
    case INGOT_ERROR_UNSUPPORTED: return ErrorCode::kUNSUPPORTED_STATE;
    case INGOT_ERROR_DEVICE: return ErrorCode::kFAILED_EXECUTION;
    case INGOT_ERROR_MEMORY: return ErrorCode::kFAILED_ALLOCATION;
    default: return ErrorCode::kINTERNAL_ERROR;
  }
}

ILogger::Severity tensorrt_severity(ingot::Severity severity) {
  if (severity == INGOT_LOG_WARNING) return ILogger::Severity::kWARNING;
  return severity == INGOT_LOG_INFO ? ILogger::Severity::kINFO : ILogger::Severity::kVERBOSE;
}

void report(const detail::Fallible& object, ErrorCode code, const char* message) {
  if (IErrorRecorder* recorder = object.getErrorRecorder()) {
    recorder->reportError(code, message);
  } else if (ILogger* logger = object.getLogger()) {
    logger->log(ILogger::Severity::kERROR, message);
  }
}

class HostMemory final : public IHostMemory {
 public:
  explicit HostMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  void* data() const noexcept override { return const_cast<char*>(bytes_.data()); }
  size_t size() const noexcept override { return bytes_.size(); }

 private:
  std::string bytes_;
};

}  // namespace

std::string shape_text(const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return '[' + sizes + ']';
}

Shape shape_of(const Dims& dims) {
  require(dims.nbDims >= 0 && dims.nbDims <= Dims::MAX_DIMS, "nbDims must be 0 to 8, but is ", dims.nbDims);
  return {dims.d, dims.d + dims.nbDims};
}

Dims dims_of(const Shape& shape) {
  require(shape.size() <= Dims::MAX_DIMS, "Dims cannot hold the shape ", shape_text(shape));
  Dims dims = {static_cast<int32_t>(shape.size()), {}};
  std::ranges::copy(shape, dims.d);
  return dims;
}

ingot::DataType ingot_type(DataType type) {
  const auto index = static_cast<int>(type);
  require(has_index(ingot_types, index), "there is no DataType ", index);
  return ingot_types[index];
}

DataType tensorrt_type(ingot::DataType type) {
  const auto found = std::ranges::find(ingot_types, type);
  require(found != ingot_types.end(), "TensorRT has no DataType for ", ingot::type_name(type));
  return static_cast<DataType>(found - ingot_types.begin());
}

Value find_in(ingot::Network network, const std::string& name) {
  try {
    return network.find(name);
  } catch (const ingot::Error&) {
    return {};
  }
}

bool is_float(ingot::DataType type) { return type == INGOT_FLOAT32 || type == INGOT_FLOAT16 || type == INGOT_BFLOAT16; }

bool is_static(const Shape& shape) { return std::ranges::count(shape, INGOT_DYNAMIC) == 0; }

int64_t count_of(const Shape& shape) {
  // Unsigned, so that absurd sizes wrap around to a count that is then refused.
  return static_cast<int64_t>(std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies<uint64_t>()));
}

int64_t bytes_of(DataType type, const Shape& shape) {
  // Eight elements fill whole bytes.
  const auto bits = static_cast<int64_t>(ingot::Tensor(ingot_type(type), {8}).bytes());
  return (count_of(shape) * bits + 7) / 8;
}

void report_failure(const detail::Fallible& object) noexcept {
  try {
    throw;
  } catch (const ingot::Error& error) {
    report(object, code_of(error.status()), error.what());
  } catch (const std::bad_alloc&) {
    report(object, ErrorCode::kFAILED_ALLOCATION, "out of host memory");
  } catch (const std::exception& error) {
    report(object, ErrorCode::kUNSPECIFIED_ERROR, error.what());
  } catch (...) {
    report(object, ErrorCode::kUNSPECIFIED_ERROR, "a callback threw something that is not a std::exception");
  }
}

ingot::Options::Log log_of(const detail::Fallible& object) {
  return [logger = object.getLogger()](ingot::Severity severity, const std::string& message) {
    if (logger) logger->log(tensorrt_severity(severity), message.c_str());
  };
}

void warn(const detail::Fallible& object, const std::string& message) { log_of(object)(INGOT_LOG_WARNING, message); }

ILogger* adopt_logger(void* logger) { return latest_logger = static_cast<ILogger*>(logger); }

IHostMemory* make_host_memory(std::string bytes) { return new HostMemory(std::move(bytes)); }

}  // namespace nvinfer1::library

nvinfer1::ILogger* getLogger() noexcept { return nvinfer1::library::latest_logger; }
