// The library's entry points, and the devices that it offers.
#include <algorithm>
#include <span>

#include "common/descriptions.hpp"
#include "onnxruntime/gpu_memory.hpp"
#include "onnxruntime/provider.hpp"

#ifdef _WIN32
#define INGOT_ENTRY_POINT extern "C" __declspec(dllexport)
#else
#define INGOT_ENTRY_POINT extern "C" __attribute__((visibility("default")))
#endif

namespace ingot::integrations::ort {
namespace {

Owned<OrtKeyValuePairs> pair_of(const char* key, const std::string& value) {
  OrtKeyValuePairs* pairs = nullptr;
  api->CreateKeyValuePairs(&pairs);
  api->AddKeyValuePair(pairs, key, value.c_str());
  return {pairs, api->ReleaseKeyValuePairs};
}

OrtEp* make_provider(const OrtKeyValuePairs* metadata, const OrtSessionOptions* options, const OrtLogger* logger) {
  const std::string name = api->GetKeyValue(metadata, "device");
  const Device device = name == "cpu" ? Device::cpu() : Device::gpu(std::stoi(name.substr(name.find(':') + 1)));
  SessionSettings settings(device, options, logger);
  if (Device::gpu_count() == 0) settings.log(INGOT_LOG_INFO, text("uses the CPU: ", nvidia_driver().problem));
  return new Provider(std::move(settings));
}

class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{api_version} {
    GetName = [](const OrtEpFactory*) { return provider_name; };
    GetVendor = [](const OrtEpFactory*) { return "Ingot"; };
    GetVendorId = [](const OrtEpFactory*) { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) { return ingot_version(); };
    // Every run and every copy waits for its own work, so onnxruntime has nothing to put in order.
    IsStreamAware = [](const OrtEpFactory*) { return false; };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware, size_t hardware_count,
                             OrtEpDevice** devices, size_t room, size_t* count) {
      return guard([&] { *count = static_cast<Factory*>(self)->offer({hardware, hardware_count}, {devices, room}); });
    };
    CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const* metadata, size_t count,
                  const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) {
      return guard([&] {
        if (count != 1) fail("a session runs on one of Ingot's devices, but was given ", count);
        *provider = make_provider(metadata[0], options, logger);
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) { delete static_cast<Provider*>(provider); };
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo* memory, const OrtKeyValuePairs*, OrtAllocator** made) {
      return guard([&] { *made = memory ? new GpuAllocator(memory) : nullptr; });
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) { delete static_cast<GpuAllocator*>(allocator); };
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) {
      return guard([&] { *transfer = Device::gpu_count() > 0 ? gpu_transfer() : nullptr; });
    };
  }

 private:
  /// The GPUs come first, since a provider that is chosen by name gets its first device.
  size_t offer(std::span<const OrtHardwareDevice* const> hardware, std::span<OrtEpDevice*> devices) {
    size_t count = 0;
    for (; count < devices.size() && count < Device::gpu_count(); ++count) {
      devices[count] = offer_gpu(Device::gpu(static_cast<int>(count)));
    }
    const auto cpu = std::ranges::find(hardware, OrtHardwareDeviceType_CPU, api->HardwareDevice_Type);
    if (cpu == hardware.end() || count == devices.size()) return count;
    devices[count] = make_device(Device::cpu(), *cpu);
    return count + 1;
  }

  /// onnxruntime's own list of GPUs is often empty in a container, and does not follow CUDA's numbering.
  OrtEpDevice* offer_gpu(Device gpu) {
    const auto metadata = pair_of("Description", nvidia_driver().gpu_names[gpu.ordinal()]);
    OrtHardwareDevice* hardware = nullptr;
    check(ep_api->CreateHardwareDevice(OrtHardwareDeviceType_GPU, nvidia_vendor_id, gpu.ordinal(), "NVIDIA",
                                       metadata.get(), &hardware));
    gpus_.emplace_back(hardware, ep_api->ReleaseHardwareDevice);
    OrtEpDevice* device = make_device(gpu, hardware);
    check(ep_api->EpDevice_AddAllocatorInfo(device, memories_.emplace_back(describe_memory(gpu)).get()));
    return device;
  }

  OrtEpDevice* make_device(Device device, const OrtHardwareDevice* hardware) {
    const auto metadata = pair_of("device", device.name());
    // onnxruntime compares the option device_id with this. The CPU answers to 0, if no GPU comes before it.
    api->AddKeyValuePair(metadata.get(), "cuda_device_id", std::to_string(std::max(device.ordinal(), 0)).c_str());
    OrtEpDevice* made = nullptr;
    check(ep_api->CreateEpDevice(this, hardware, metadata.get(), nullptr, &made));
    return made;
  }

  std::vector<Owned<OrtHardwareDevice>> gpus_;
  std::vector<Owned<OrtMemoryInfo>> memories_;
};

}  // namespace

INGOT_ENTRY_POINT OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                               const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                               size_t* count) {
  api = base->GetApi(api_version);
  if (!api) return base->GetApi(1)->CreateStatus(ORT_FAIL, "Ingot's provider needs onnxruntime 1.24 or later");
  ep_api = api->GetEpApi();
  return guard([&] {
    *count = std::min<size_t>(room, 1);
    if (room > 0) factories[0] = new Factory();
  });
}

INGOT_ENTRY_POINT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

}  // namespace ingot::integrations::ort
