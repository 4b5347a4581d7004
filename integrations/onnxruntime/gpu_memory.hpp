// What onnxruntime needs in order to keep tensors on a GPU.
#pragma once

#include <map>
#include <mutex>

#include "common/device.hpp"
#include "onnxruntime/host.hpp"

namespace ingot::integrations::ort {

/// As CUDA's provider describes it, so that a tensor on "cuda" serves both.
Owned<OrtMemoryInfo> describe_memory(Device gpu);

inline constexpr uint32_t nvidia_vendor_id = 0x10DE;

/// It keeps the blocks that are freed, because the driver's own free waits for the whole GPU.
class GpuAllocator : public OrtAllocator {
 public:
  explicit GpuAllocator(const OrtMemoryInfo* memory);

 private:
  /// Work on a block may still be queued when it is freed, so only its own stream gets it again.
  using Kind = std::pair<const OrtSyncStream*, size_t>;
  using Blocks = std::multimap<Kind, std::shared_ptr<std::byte>>;

  /// Null if there is no room.
  void* allocate(size_t bytes, const OrtSyncStream* stream) noexcept;
  void add_idle_block(Kind kind);
  void release(void* memory) noexcept;

  Device gpu_;
  Owned<OrtMemoryInfo> memory_;
  std::mutex mutex_;
  Blocks idle_;
  std::map<void*, Blocks::node_type> in_use_;
};

/// Copies to, from and between GPUs, and waits for each copy.
OrtDataTransferImpl* gpu_transfer();

/// For the nodes that onnxruntime puts between the CPU's nodes and the GPU's. Its own kernel for MemcpyFromHost leaves
/// the result on the host.
Owned<OrtKernelRegistry> make_copy_kernels();

bool is_on(Device device, const OrtValue* tensor);

}  // namespace ingot::integrations::ort
