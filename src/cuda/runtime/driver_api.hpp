#pragma once

#include <cstddef>
#include <cstdint>

// The part of the CUDA driver's interface that Ingot uses, declared here so that building needs no toolkit. A test
// holds it against cuda.h.
namespace ingot::cuda {

using Handle = void*;

enum class Status : int { success = 0, out_of_memory = 2, stub_library = 34, no_device = 100, driver_mismatch = 803 };

enum class DeviceAttribute : int {
  multiprocessors = 16,
  cache_bytes = 38,
  major_version = 75,
  minor_version = 76,
  shared_bytes = 81,
  shared_bytes_per_block = 97,
};

enum class FunctionAttribute : int { most_dynamic_shared_bytes = 8, preferred_shared_carveout = 9 };

enum class CaptureMode : int { relaxed = 2 };

inline constexpr unsigned non_blocking_stream = 1;
/// The handle of the default stream that each thread has for itself.
inline constexpr uintptr_t per_thread_stream = 2;
inline constexpr unsigned blocking_sync_event = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned mapped_host_memory = 2;
inline constexpr unsigned user_object_without_sync = 1;
inline constexpr unsigned move_user_object = 1;

struct LaunchAttribute {
  static constexpr int dependent_launch = 6;
  int id = 0;
  alignas(8) int value[16] = {};
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNode {
  Handle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

struct GraphEdge {
  static constexpr uint8_t programmatic = 1;
  uint8_t from_port = 0;
  uint8_t to_port = 0;
  uint8_t type = 0;
  uint8_t reserved[5] = {};
};

struct alignas(128) TensorMap {
  static constexpr int bytes = 0;
  static constexpr int f16 = 6;
  static constexpr int bf16 = 9;
  /// Loads f32 and rounds it. Tensor cores would cut the last bits off, and so shrink every result.
  static constexpr int tf32 = 11;
  static constexpr int promote_to_128_bytes = 2;
  uint64_t words[16];
};

/// Describes a pool of one GPU's memory.
struct PoolProperties {
  static constexpr int release_threshold_attribute = 4;
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int ordinal = 0;
  std::byte unused[72] = {};
};

/// Describes a copy of rows between addresses of any kind.
struct RowCopy {
  struct Side {
    size_t corner[2] = {};
    int memory_type = 4;
    void* host = nullptr;
    void* address = nullptr;
    void* array = nullptr;
    size_t pitch = 0;
  };

  Side from;
  Side to;
  size_t width = 0;
  size_t count = 0;
};

// X(need, symbol, parameters...). All return a Status. A function is optional if it is newer than CUDA 11.0, or if only
// clients of libingot call it.
#define INGOT_DRIVER_FUNCTIONS(X)                                                                                      \
  X(needed, cuInit, unsigned)                                                                                          \
  X(needed, cuDriverGetVersion, int*)                                                                                  \
  X(needed, cuGetErrorName, Status, const char**)                                                                      \
  X(needed, cuGetErrorString, Status, const char**)                                                                    \
  X(needed, cuDeviceGetCount, int*)                                                                                    \
  X(needed, cuDeviceGet, int*, int)                                                                                    \
  X(needed, cuDeviceGetName, char*, int, int)                                                                          \
  X(needed, cuDeviceGetAttribute, int*, DeviceAttribute, int)                                                          \
  X(needed, cuDevicePrimaryCtxRetain, Handle*, int)                                                                    \
  X(needed, cuDevicePrimaryCtxRelease_v2, int)                                                                         \
  X(needed, cuCtxPushCurrent_v2, Handle)                                                                               \
  X(needed, cuCtxPopCurrent_v2, Handle*)                                                                               \
  X(needed, cuThreadExchangeStreamCaptureMode, CaptureMode*)                                                           \
  X(needed, cuMemAlloc_v2, void**, size_t)                                                                             \
  X(needed, cuMemFree_v2, void*)                                                                                       \
  X(needed, cuMemHostAlloc, void**, size_t, unsigned)                                                                  \
  X(needed, cuMemHostGetDevicePointer_v2, void**, void*, unsigned)                                                     \
  X(needed, cuMemFreeHost, void*)                                                                                      \
  X(needed, cuMemGetInfo_v2, size_t*, size_t*)                                                                         \
  X(needed, cuMemcpyHtoDAsync_v2, void*, const void*, size_t, Handle)                                                  \
  X(needed, cuMemcpyDtoHAsync_v2, void*, const void*, size_t, Handle)                                                  \
  X(needed, cuMemcpyDtoDAsync_v2, void*, const void*, size_t, Handle)                                                  \
  X(needed, cuMemsetD32Async, void*, unsigned, size_t, Handle)                                                         \
  X(needed, cuStreamCreate, Handle*, unsigned)                                                                         \
  X(needed, cuStreamDestroy_v2, Handle)                                                                                \
  X(needed, cuStreamSynchronize, Handle)                                                                               \
  X(needed, cuStreamWaitEvent, Handle, Handle, unsigned)                                                               \
  X(needed, cuStreamIsCapturing, Handle, int*)                                                                         \
  X(needed, cuEventCreate, Handle*, unsigned)                                                                          \
  X(needed, cuEventDestroy_v2, Handle)                                                                                 \
  X(needed, cuEventRecord, Handle, Handle)                                                                             \
  X(needed, cuEventSynchronize, Handle)                                                                                \
  X(needed, cuEventElapsedTime, float*, Handle, Handle)                                                                \
  X(needed, cuModuleLoadData, Handle*, const void*)                                                                    \
  X(needed, cuModuleUnload, Handle)                                                                                    \
  X(needed, cuModuleGetFunction, Handle*, Handle, const char*)                                                         \
  X(needed, cuFuncSetAttribute, Handle, FunctionAttribute, int)                                                        \
  X(needed, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,      \
    void**, void**)                                                                                                    \
  X(needed, cuGraphCreate, Handle*, unsigned)                                                                          \
  X(needed, cuGraphDestroy, Handle)                                                                                    \
  X(needed, cuGraphAddKernelNode, Handle*, Handle, const Handle*, size_t, const KernelNode*)                           \
  X(needed, cuGraphInstantiate_v2, Handle*, Handle, Handle*, char*, size_t)                                            \
  X(needed, cuGraphExecKernelNodeSetParams, Handle, Handle, const KernelNode*)                                         \
  X(needed, cuGraphExecDestroy, Handle)                                                                                \
  X(needed, cuGraphLaunch, Handle, Handle)                                                                             \
  X(optional, cuCtxGetDevice, int*)                                                                                    \
  X(optional, cuCtxSetCurrent, Handle)                                                                                 \
  X(optional, cuMemAllocHost_v2, void**, size_t)                                                                       \
  X(optional, cuMemcpyHtoD_v2, void*, const void*, size_t)                                                             \
  X(optional, cuMemcpyDtoH_v2, void*, const void*, size_t)                                                             \
  X(optional, cuMemcpyAsync, void*, const void*, size_t, Handle)                                                       \
  X(optional, cuMemcpy2DAsync_v2, const RowCopy*, Handle)                                                              \
  X(optional, cuMemPoolCreate, Handle*, const PoolProperties*)                                                         \
  X(optional, cuMemPoolDestroy, Handle)                                                                                \
  X(optional, cuMemPoolSetAttribute, Handle, int, void*)                                                               \
  X(optional, cuMemAllocFromPoolAsync, void**, size_t, Handle, Handle)                                                 \
  X(optional, cuMemFreeAsync, void*, Handle)                                                                           \
  X(optional, cuStreamGetCaptureInfo_v2, Handle, int*, uint64_t*, Handle*, const Handle**, size_t*)                    \
  X(optional, cuUserObjectCreate, Handle*, void*, void (*)(void*), unsigned, unsigned)                                 \
  X(optional, cuGraphRetainUserObject, Handle, Handle, unsigned, unsigned)                                             \
  X(optional, cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**)                                           \
  X(optional, cuGraphAddDependencies_v2, Handle, const Handle*, const Handle*, const GraphEdge*, size_t)               \
  X(optional, cuTensorMapEncodeTiled, TensorMap*, int, uint32_t, void*, const uint64_t*, const uint64_t*,              \
    const uint32_t*, const uint32_t*, int, int, int, int)                                                              \
  X(optional, cuTensorMapEncodeIm2col, TensorMap*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const int*, \
    const int*, uint32_t, uint32_t, const uint32_t*, int, int, int, int)

struct DriverApi {
#define INGOT_DECLARE(need, symbol, ...) Status (*symbol)(__VA_ARGS__) = nullptr;
  INGOT_DRIVER_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

}  // namespace ingot::cuda
