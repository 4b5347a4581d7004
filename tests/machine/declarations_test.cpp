// Holds Ingot's own declarations of the driver and NVRTC against the toolkit's headers.

#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
// Keeps the entry points of earlier releases declared, under their own names.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <nvrtc.h>
#endif

#include <utility>

#include "cuda/runtime/driver.hpp"
#include "cuda/toolchain/nvrtc.hpp"

namespace ingot::cuda {
namespace {

#if CUDA_VERSION < 12030

TEST(Declarations, MatchTheToolkit) { GTEST_SKIP() << "this machine has no cuda.h of CUDA 12.3 or later"; }

#else

/// All that the calling convention sees of a type: how large it is, and which kind of register holds it.
template <typename T>
std::string layout_of() {
  if constexpr (std::is_void_v<T>) {
    return "void";
  } else {
    return (std::is_floating_point_v<T> ? "float" : "int") + std::to_string(8 * sizeof(T));
  }
}

/// Structures differ in name, so only a pointer to a number or to a pointer is followed.
template <typename T>
std::string describe() {
  using Target = std::remove_pointer_t<T>;
  constexpr bool to_scalar = std::is_pointer_v<T> && std::is_scalar_v<Target>;
  return layout_of<T>() + " to " + layout_of<std::conditional_t<to_scalar, Target, void> >();
}

template <typename Result, typename... Parameters>
std::vector<std::string> signature(Result (*)(Parameters...)) {
  return {describe<Result>(), describe<Parameters>()...};
}

template <typename Ours, typename Theirs>
void expect_same_signature(const char* name) {
  EXPECT_EQ(signature(static_cast<Ours*>(nullptr)), signature(static_cast<Theirs*>(nullptr))) << name;
}

TEST(Declarations, FunctionsMatchTheToolkit){
#define INGOT_CHECK_DRIVER(need, symbol, ...) expect_same_signature<Status(__VA_ARGS__), decltype(::symbol)>(#symbol);
#define INGOT_CHECK_NVRTC(need, symbol, ...) expect_same_signature<__VA_ARGS__, decltype(::symbol)>(#symbol);
    INGOT_DRIVER_FUNCTIONS(INGOT_CHECK_DRIVER) INGOT_NVRTC_FUNCTIONS(INGOT_CHECK_NVRTC)}

#define EXPECT_SAME(ours, theirs) EXPECT_EQ(static_cast<size_t>(ours), static_cast<size_t>(theirs))

TEST(Declarations, ConstantsMatchTheToolkit) {
  EXPECT_SAME(Status::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME(Status::stub_library, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_SAME(Status::no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME(Status::driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  EXPECT_SAME(DeviceAttribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME(DeviceAttribute::cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  EXPECT_SAME(DeviceAttribute::major_version, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME(DeviceAttribute::minor_version, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_SAME(DeviceAttribute::shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  EXPECT_SAME(DeviceAttribute::shared_bytes_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME(FunctionAttribute::preferred_shared_carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  EXPECT_SAME(FunctionAttribute::most_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_SAME(CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_SAME(non_blocking_stream, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME(per_thread_stream, reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_SAME(event_without_timing, CU_EVENT_DISABLE_TIMING);
  EXPECT_SAME(blocking_sync_event, CU_EVENT_BLOCKING_SYNC);
  EXPECT_SAME(PoolProperties::release_threshold_attribute, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_SAME(mapped_host_memory, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_SAME(user_object_without_sync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  EXPECT_SAME(move_user_object, CU_GRAPH_USER_OBJECT_MOVE);
  EXPECT_SAME(LaunchAttribute::dependent_launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_SAME(GraphEdge::programmatic, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  EXPECT_SAME(GraphEdge::programmatic, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_SAME(TensorMap::bf16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
  EXPECT_SAME(TensorMap::tf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
  EXPECT_SAME(TensorMap::f16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
  EXPECT_SAME(TensorMap::promote_to_128_bytes, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
}

TEST(Declarations, StructuresMatchTheToolkit) {
  EXPECT_SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_SAME(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_SAME(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_SAME(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_SAME(sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
  EXPECT_SAME(offsetof(KernelNode, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes));
  EXPECT_SAME(offsetof(KernelNode, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams));
  EXPECT_SAME(sizeof(GraphEdge), sizeof(CUgraphEdgeData));
  EXPECT_SAME(offsetof(GraphEdge, type), offsetof(CUgraphEdgeData, type));
  EXPECT_SAME(sizeof(PoolProperties), sizeof(CUmemPoolProps));
  EXPECT_SAME(offsetof(PoolProperties, ordinal), offsetof(CUmemPoolProps, location.id));
  EXPECT_SAME(sizeof(RowCopy), sizeof(CUDA_MEMCPY2D));
  EXPECT_SAME(offsetof(RowCopy, to.address), offsetof(CUDA_MEMCPY2D, dstDevice));
  EXPECT_SAME(sizeof(TensorMap), sizeof(CUtensorMap));
  EXPECT_GE(alignof(TensorMap), alignof(CUtensorMap));
}

#endif

}  // namespace
}  // namespace ingot::cuda
