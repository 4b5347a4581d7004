#include "onnxruntime/gpu_memory.hpp"

#include "onnxruntime/graph.hpp"

namespace ingot::integrations::ort {
namespace {

bool is_on_host(const OrtMemoryDevice* memory) {
  return ep_api->MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU ||
         ep_api->MemoryDevice_GetMemoryType(memory) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

bool is_on_gpu(const OrtMemoryDevice* memory) {
  return !is_on_host(memory) && ep_api->MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_GPU &&
         ep_api->MemoryDevice_GetVendorId(memory) == nvidia_vendor_id;
}

Device gpu_of(const OrtMemoryDevice* memory) {
  return Device::gpu(static_cast<int>(ep_api->MemoryDevice_GetDeviceId(memory)));
}

bool can_copy(const OrtDataTransferImpl* /*self*/, const OrtMemoryDevice* from, const OrtMemoryDevice* to) {
  return is_on_gpu(from) ? is_on_gpu(to) || is_on_host(to) : is_on_host(from) && is_on_gpu(to);
}

void copy_tensor(const OrtValue* from, OrtValue* to, Stream stream) {
  const size_t bytes = get(api->GetTensorSizeInBytes, from);
  const size_t room = get(api->GetTensorSizeInBytes, to);
  if (bytes != room) fail("cannot copy a tensor of ", bytes, " bytes into one of ", room);
  const OrtMemoryDevice* source = ep_api->Value_GetMemoryDevice(from);
  const Device gpu = gpu_of(is_on_gpu(source) ? source : ep_api->Value_GetMemoryDevice(to));
  gpu.copy(get(api->GetTensorMutableData, to), get(api->GetTensorData, from), bytes, stream);
  gpu.wait(stream);
}

OrtStatus* copy_tensors(OrtDataTransferImpl* /*self*/, const OrtValue** from, OrtValue** to, OrtSyncStream** streams,
                        size_t count) {
  return guard([&] {
    for (size_t i = 0; i < count; ++i) {
      copy_tensor(from[i], to[i], streams && streams[i] ? api->SyncStream_GetHandle(streams[i]) : thread_stream);
    }
  });
}

OrtStatus* run_copy_node(OrtKernelImpl* /*self*/, OrtKernelContext* call) {
  return guard([&] {
    const OrtValue* from = input_of(call, 0);
    const Stream shared = get(api->KernelContext_GetGPUComputeStream, call);
    copy_tensor(from, output_of(call, 0, view_of(from).shape), shared ? shared : thread_stream);
  });
}

OrtStatus* make_copy_node(void* /*state*/, const OrtKernelInfo* /*info*/, OrtKernelImpl** made) {
  static OrtKernelImpl kernel = {api_version, 0, run_copy_node, [](OrtKernelImpl*) {}};
  *made = &kernel;
  return nullptr;
}

void add_copy_kernel(OrtKernelRegistry* registry, const char* type, OrtMemType input, OrtMemType output) {
  OrtKernelDefBuilder* builder = nullptr;
  check(ep_api->CreateKernelDefBuilder(&builder));
  const Owned<OrtKernelDefBuilder> owned(builder, ep_api->ReleaseKernelDefBuilder);
  check(ep_api->KernelDefBuilder_SetOperatorType(builder, type));
  check(ep_api->KernelDefBuilder_SetDomain(builder, ""));
  check(ep_api->KernelDefBuilder_SetSinceVersion(builder, 1, 1));
  check(ep_api->KernelDefBuilder_SetExecutionProvider(builder, provider_name));
  check(ep_api->KernelDefBuilder_SetInputMemType(builder, 0, input));
  check(ep_api->KernelDefBuilder_SetOutputMemType(builder, 0, output));
  const Owned<OrtKernelDef> kernel(get(ep_api->KernelDefBuilder_Build, builder), ep_api->ReleaseKernelDef);
  check(ep_api->KernelRegistry_AddKernel(registry, kernel.get(), make_copy_node, nullptr));
}

}  // namespace

Owned<OrtMemoryInfo> describe_memory(Device gpu) {
  OrtMemoryInfo* memory = nullptr;
  check(api->CreateMemoryInfo_V2("Cuda", OrtMemoryInfoDeviceType_GPU, nvidia_vendor_id, gpu.ordinal(),
                                 OrtDeviceMemoryType_DEFAULT, 0, OrtDeviceAllocator, &memory));
  return {memory, api->ReleaseMemoryInfo};
}

GpuAllocator::GpuAllocator(const OrtMemoryInfo* memory)
    : OrtAllocator{api_version},
      gpu_(gpu_of(ep_api->MemoryInfo_GetMemoryDevice(memory))),
      memory_(describe_memory(gpu_)) {
  AllocOnStream = [](OrtAllocator* self, size_t bytes, OrtSyncStream* stream) {
    return static_cast<GpuAllocator*>(self)->allocate(bytes, stream);
  };
  Alloc = Reserve = [](OrtAllocator* self, size_t bytes) { return self->AllocOnStream(self, bytes, nullptr); };
  Free = [](OrtAllocator* self, void* block) { static_cast<GpuAllocator*>(self)->release(block); };
  Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    return static_cast<const GpuAllocator*>(self)->memory_.get();
  };
}

void* GpuAllocator::allocate(size_t bytes, const OrtSyncStream* stream) noexcept {
  try {
    const Kind kind = {stream, size_class(bytes)};
    const std::lock_guard lock(mutex_);
    if (!idle_.contains(kind)) add_idle_block(kind);
    // The block that was freed last goes first, so that a run's addresses tend to repeat.
    Blocks::node_type block = idle_.extract(std::prev(idle_.upper_bound(kind)));
    void* memory = block.mapped().get();
    in_use_.emplace(memory, std::move(block));
    return memory;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void GpuAllocator::add_idle_block(Kind kind) {
  try {
    idle_.emplace(kind, gpu_.allocate(kind.second));
  } catch (const Error&) {
    idle_.clear();
    idle_.emplace(kind, gpu_.allocate(kind.second));
  }
}

void GpuAllocator::release(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  if (auto entry = in_use_.extract(memory)) idle_.insert(std::move(entry.mapped()));
}

OrtDataTransferImpl* gpu_transfer() {
  static OrtDataTransferImpl transfer = {api_version, [](OrtDataTransferImpl*) {}, can_copy, copy_tensors};
  return &transfer;
}

Owned<OrtKernelRegistry> make_copy_kernels() {
  OrtKernelRegistry* registry = nullptr;
  check(ep_api->CreateKernelRegistry(&registry));
  Owned<OrtKernelRegistry> owned(registry, ep_api->ReleaseKernelRegistry);
  add_copy_kernel(registry, "MemcpyFromHost", OrtMemTypeCPUInput, OrtMemTypeDefault);
  add_copy_kernel(registry, "MemcpyToHost", OrtMemTypeDefault, OrtMemTypeCPUOutput);
  return owned;
}

bool is_on(Device device, const OrtValue* tensor) {
  const OrtMemoryDevice* memory = ep_api->Value_GetMemoryDevice(tensor);
  if (!device.is_gpu()) return is_on_host(memory);
  return is_on_gpu(memory) && ep_api->MemoryDevice_GetDeviceId(memory) == device.ordinal();
}

}  // namespace ingot::integrations::ort
