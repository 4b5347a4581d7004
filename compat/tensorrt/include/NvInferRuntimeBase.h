// Ingot's headers for programs written against TensorRT 7, 8, 10 or 11: see docs/reference/from-tensorrt.md.
// They are C++11, and declare all those releases' functions at once. Ingot is not affiliated with NVIDIA.
//
// One library serves every claimed release, so nothing that it reads or calls may depend on the claim: sizes cross over
// as Dims64, and no member or virtual function of its classes stands under an #if. Functions that programs override
// are not noexcept, so overrides compile with it and without.
#ifndef NV_INFER_RUNTIME_BASE_H
#define NV_INFER_RUNTIME_BASE_H

// Programs written for older compilers count on getting <array> and <string> by way of other headers.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "NvInferVersion.h"

#if defined(__has_include)
#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#endif
#endif
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
struct cublasContext;
struct cudnnContext;

#define INGOT_TENSORRT 1
#define TENSORRTAPI __attribute__((visibility("default")))
#define TRTNOEXCEPT
#define TRT_DEPRECATED
#define TRT_DEPRECATED_API TENSORRTAPI
#define TRT_DEPRECATED_ENUM
#define TRT_DEPRECATED_BECAUSE(reason)
#define TRT_NODISCARD
#define NV_TENSORRT_SONAME_MAJOR NV_TENSORRT_MAJOR
#define NV_TENSORRT_SONAME_MINOR NV_TENSORRT_MINOR
#define NV_TENSORRT_SONAME_PATCH NV_TENSORRT_PATCH

#if NV_TENSORRT_MAJOR >= 10
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 10000 + (minor) * 100 + (patch))
#else
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 1000 + (minor) * 100 + (patch))
#endif
#define NV_TENSORRT_VERSION NV_TENSORRT_VERSION_INT(NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR, NV_TENSORRT_PATCH)

/// Declares a scoped enumeration whose values count up from 0, and tells EnumMax how many there are.
#define INGOT_ENUM(Name, ...)                  \
  enum class Name : int32_t { __VA_ARGS__ };   \
  template <>                                  \
  constexpr int32_t EnumMax<Name>() noexcept { \
    return detail::countItems(#__VA_ARGS__);   \
  }                                            \
  constexpr char const* listEnumerators(Name) noexcept { return #__VA_ARGS__; }

namespace nvinfer1 {

/// Programs name it in using-directives.
namespace plugin {}

using char_t = char;
using AsciiChar = char;

template <typename T>
constexpr int32_t EnumMax() noexcept;

namespace detail {

constexpr int32_t countCommas(char const* text, size_t size) {
  return size == 1 ? *text == ',' : countCommas(text, size / 2) + countCommas(text + size / 2, size - size / 2);
}

template <size_t size>
constexpr int32_t countItems(char const (&list)[size]) {
  return countCommas(list, size) + 1;
}

template <typename Flag>
constexpr uint32_t bit(Flag flag) {
  return 1U << static_cast<uint32_t>(flag);
}

}  // namespace detail

INGOT_ENUM(DataType, kFLOAT, kHALF, kINT8, kINT32, kBOOL, kUINT8, kFP8, kBF16, kINT64, kINT4, kFP4, kE8M0)
INGOT_ENUM(TensorIOMode, kNONE, kINPUT, kOUTPUT)
INGOT_ENUM(TensorLocation, kDEVICE, kHOST)
INGOT_ENUM(AllocatorFlag, kRESIZABLE)
INGOT_ENUM(ErrorCode, kSUCCESS, kUNSPECIFIED_ERROR, kINTERNAL_ERROR, kINVALID_ARGUMENT, kINVALID_CONFIG,
           kFAILED_ALLOCATION, kFAILED_INITIALIZATION, kFAILED_EXECUTION, kFAILED_COMPUTATION, kINVALID_STATE,
           kUNSUPPORTED_STATE)

/// Only kLINEAR is ever used.
enum class TensorFormat : int32_t {
  kLINEAR,
  kCHW2,
  kHWC8,
  kCHW4,
  kCHW16,
  kCHW32,
  kDHWC8,
  kCDHW32,
  kHWC,
  kDLA_LINEAR,
  kDLA_HWC4,
  kHWC16,
  kDHWC,
  kNCHW = kLINEAR,
  kNC2HW2 = kCHW2,
  kNHWC8 = kHWC8
};
using TensorFormats = uint32_t;
using AllocatorFlags = uint32_t;

class Dims64 {
 public:
  static constexpr int32_t MAX_DIMS = 8;
  int32_t nbDims;
  int64_t d[MAX_DIMS];
};

enum class DimensionType : int32_t { kSPATIAL, kCHANNEL, kINDEX, kSEQUENCE };

class Dims32 {
 public:
  static constexpr int32_t MAX_DIMS = 8;
  int32_t nbDims;
  int32_t d[MAX_DIMS];
#if NV_TENSORRT_MAJOR < 8
  DimensionType type[MAX_DIMS];
#endif

  operator Dims64() const noexcept {
    Dims64 wide{nbDims, {}};
    for (int32_t axis = 0; axis < nbDims && axis < MAX_DIMS; ++axis) wide.d[axis] = d[axis];
    return wide;
  }
};

#if NV_TENSORRT_MAJOR >= 10
using Dims = Dims64;
namespace detail {
using Size = int64_t;
}
#else
using Dims = Dims32;
namespace detail {
using Size = int32_t;
}
#endif

namespace detail {

static inline Dims claimed(Dims64 const& wide) noexcept {
  Dims dims{};
  dims.nbDims = wide.nbDims;
  for (int32_t axis = 0; axis < wide.nbDims && axis < Dims::MAX_DIMS; ++axis) {
    dims.d[axis] = static_cast<Size>(wide.d[axis]);
  }
  return dims;
}

}  // namespace detail

INGOT_ENUM(APILanguage, kCPP, kPYTHON)
using InterfaceKind = char const*;

class InterfaceInfo {
 public:
  InterfaceKind kind;
  int32_t major;
  int32_t minor;
};

class IVersionedInterface {
 public:
  virtual ~IVersionedInterface() = default;
  virtual InterfaceInfo getInterfaceInfo() const = 0;
  virtual APILanguage getAPILanguage() const { return APILanguage::kCPP; }
};

class ILogger {
 public:
  enum class Severity : int32_t { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };

  virtual ~ILogger() = default;
  virtual void log(Severity severity, char const* message) = 0;
};

class ILoggerFinder {
 public:
  virtual ~ILoggerFinder() = default;
  virtual ILogger* findLogger() = 0;
};

/// Takes errors in place of the logger. It must outlive the objects that it is given to, which do not count references.
class IErrorRecorder {
 public:
  using ErrorDesc = char const*;
  using RefCount = int32_t;
  static constexpr size_t kMAX_DESC_LENGTH = 127;

  virtual ~IErrorRecorder() = default;
  virtual int32_t getNbErrors() const = 0;
  virtual ErrorCode getErrorCode(int32_t index) const = 0;
  virtual ErrorDesc getErrorDesc(int32_t index) const = 0;
  virtual bool hasOverflowed() const = 0;
  virtual void clear() = 0;
  virtual bool reportError(ErrorCode code, ErrorDesc description) = 0;
  virtual RefCount incRefCount() = 0;
  virtual RefCount decRefCount() = 0;
};

/// Override `allocate`, and either `free` or `deallocate`.
class IGpuAllocator {
 public:
  virtual ~IGpuAllocator() = default;
  virtual void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) = 0;
  virtual void* reallocate(void* /*memory*/, uint64_t /*alignment*/, uint64_t /*size*/) { return nullptr; }
  virtual void free(void* /*memory*/) {}
  virtual bool deallocate(void* memory) {
    this->free(memory);
    return true;
  }
  virtual void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags, cudaStream_t) {
    return allocate(size, alignment, flags);
  }
  virtual bool deallocateAsync(void* memory, cudaStream_t) { return deallocate(memory); }
};

/// It is always called with the default stream.
class IGpuAsyncAllocator : public IGpuAllocator {
 public:
  void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags, cudaStream_t stream) override = 0;
  bool deallocateAsync(void* memory, cudaStream_t stream) override = 0;
  void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) override {
    return allocateAsync(size, alignment, flags, nullptr);
  }
  bool deallocate(void* memory) override { return deallocateAsync(memory, nullptr); }
};

class INoCopy {
 public:
  INoCopy(INoCopy const&) = delete;
  INoCopy& operator=(INoCopy const&) = delete;

 protected:
  INoCopy() = default;
  virtual ~INoCopy() = default;
};

namespace detail {

/// What the program owns, and may end in any order, with `destroy` or `delete`.
class Owned : public INoCopy {
 public:
  ~Owned() override = default;
  virtual void destroy() { delete this; }
};

/// What can fail. The objects that it makes inherit its recorder.
class Fallible : public Owned {
 public:
  void setErrorRecorder(IErrorRecorder* recorder) noexcept { mRecorder = recorder; }
  IErrorRecorder* getErrorRecorder() const noexcept { return mRecorder; }
  ILogger* getLogger() const noexcept { return mLogger; }

 protected:
  /// Reports a call that Ingot cannot honour, and returns false.
  bool refuse(char const* reason) const noexcept {
    if (mRecorder) mRecorder->reportError(ErrorCode::kUNSUPPORTED_STATE, reason);
    if (!mRecorder && mLogger) mLogger->log(ILogger::Severity::kERROR, reason);
    return false;
  }

  ILogger* mLogger = nullptr;
  IErrorRecorder* mRecorder = nullptr;
};

}  // namespace detail
}  // namespace nvinfer1

/// A value with a setter and a getter, and nothing more to it.
#define INGOT_SETTING(Type, Name, ...)  \
 protected:                             \
  Type m##Name{__VA_ARGS__};            \
                                        \
 public:                                \
  bool set##Name(Type value) noexcept { \
    m##Name = value;                    \
    return true;                        \
  }                                     \
  Type get##Name() const noexcept { return m##Name; }

/// That of the latest builder or runtime.
extern "C" TENSORRTAPI nvinfer1::ILogger* getLogger() noexcept;

static inline int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
static inline int32_t getInferLibMajorVersion() noexcept { return NV_TENSORRT_MAJOR; }
static inline int32_t getInferLibMinorVersion() noexcept { return NV_TENSORRT_MINOR; }
static inline int32_t getInferLibPatchVersion() noexcept { return NV_TENSORRT_PATCH; }
static inline int32_t getInferLibBuildVersion() noexcept { return NV_TENSORRT_BUILD; }

#endif
