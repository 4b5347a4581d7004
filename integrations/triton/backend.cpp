// The library's entry points.
#include "triton/batch_instance.hpp"
#include "triton/generation_instance.hpp"

#define INGOT_ENTRY_POINT extern "C" __attribute__((visibility("default"))) TRITONSERVER_Error*

namespace ingot::integrations::triton {
namespace {

Device device_for(TRITONBACKEND_ModelInstance* instance) {
  switch (get(TRITONBACKEND_ModelInstanceKind, instance)) {
    case TRITONSERVER_INSTANCEGROUPKIND_CPU: return Device::cpu();
    case TRITONSERVER_INSTANCEGROUPKIND_GPU: return Device::gpu(get(TRITONBACKEND_ModelInstanceDeviceId, instance));
    default: return Device::gpu_count() > 0 ? Device::gpu(0) : Device::cpu();
  }
}

Instance* make_instance(TRITONBACKEND_ModelInstance* handle, Model& model) {
  const Device device = device_for(handle);
  model.log()(INGOT_LOG_INFO, text("starts an instance on ", device.name()));
  if (model.generates()) return new GenerationInstance(handle, model, device);
  return new BatchInstance(handle, model, device);
}

Model* model_of(TRITONBACKEND_Model* model) { return static_cast<Model*>(get(TRITONBACKEND_ModelState, model)); }

Instance* instance_of(TRITONBACKEND_ModelInstance* instance) {
  return static_cast<Instance*>(get(TRITONBACKEND_ModelInstanceState, instance));
}

}  // namespace

INGOT_ENTRY_POINT TRITONBACKEND_Initialize(TRITONBACKEND_Backend* /*backend*/) {
  return guard([] {
    uint32_t major = 0;
    uint32_t minor = 0;
    check(TRITONBACKEND_ApiVersion(&major, &minor));
    if (major != 1) fail("Ingot needs version 1 of the back-end interface, but this server has ", major, '.', minor);
  });
}

INGOT_ENTRY_POINT TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model) {
  return guard([&] { check(TRITONBACKEND_ModelSetState(model, new Model(model))); });
}

INGOT_ENTRY_POINT TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model* model) {
  return guard([&] { delete model_of(model); });
}

INGOT_ENTRY_POINT TRITONBACKEND_ModelInstanceInitialize(TRITONBACKEND_ModelInstance* handle) {
  return guard([&] {
    Model& model = *model_of(get(TRITONBACKEND_ModelInstanceModel, handle));
    check(TRITONBACKEND_ModelInstanceSetState(handle, make_instance(handle, model)));
  });
}

INGOT_ENTRY_POINT TRITONBACKEND_ModelInstanceFinalize(TRITONBACKEND_ModelInstance* handle) {
  return guard([&] { delete instance_of(handle); });
}

/// If this fails the server keeps the requests, so it fails only before it takes any.
INGOT_ENTRY_POINT TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* handle,
                                                     TRITONBACKEND_Request** requests, uint32_t count) {
  return guard([&] {
    Instance* instance = instance_of(handle);
    std::vector<Request> taken;
    taken.reserve(count);
    for (TRITONBACKEND_Request* request : std::span(requests, count)) taken.emplace_back(request, handle);
    instance->execute(std::move(taken));
  });
}

}  // namespace ingot::integrations::triton
