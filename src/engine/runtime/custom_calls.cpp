#include "engine/runtime/custom_calls.hpp"

namespace ingot {
namespace {

struct CustomTask final : LoadedTask {
  CustomTask(const Task& custom, bool on_gpu)
      : task(custom), definition(require_custom_operator(*custom.op.as<ops::Custom>(), on_gpu)) {}

  const Task& task;
  CustomOperatorPtr definition;
};

/// Views of the operands, or new host tensors of their types if there are none.
std::vector<Tensor> tensors_for(const Types& types, const Bindings& bindings, std::span<void* const> operands) {
  std::vector<Tensor> tensors;
  for (const Type& type : types) {
    const Ints shape = evaluate(type.shape, bindings);
    tensors.push_back(operands.empty() ? Tensor(type.dtype, shape)
                                       : Tensor(type.dtype, shape, operands[tensors.size()], nullptr));
  }
  return tensors;
}

void run_through_host(CustomInstance& instance, const CustomCall& on_device, const Task& task, const Bindings& bindings,
                      Device& device) {
  const CustomCall call = {tensors_for(task.inputs, bindings, {}), tensors_for(task.results, bindings, {})};
  const auto copy = [&](const std::vector<Tensor>& to, const std::vector<Tensor>& from, CopyKind kind) {
    for (size_t i = 0; i < to.size(); ++i) {
      device.copy(to[i].bytes().data(), from[i].bytes().data(), std::ssize(to[i].bytes()), kind, on_device.stream);
    }
  };
  copy(call.inputs, on_device.inputs, CopyKind::to_host);
  instance.run(call);
  copy(on_device.outputs, call.outputs, CopyKind::to_device);
}

}  // namespace

std::unique_ptr<LoadedTask> load_custom_task(const Task& task, const Device& device) {
  return task.op.as<ops::Custom>() ? std::make_unique<CustomTask>(task, !device.is_host()) : nullptr;
}

void CustomCalls::drop_instances() {
  try {
    if (!instances_.empty()) device_->make_current_for([&] { instances_.clear(); });
  } catch (const Error&) {
    instances_.clear();  // The GPU is lost, but host memory can still be freed.
  }
}

void CustomCalls::share_memory(SharedBlocks& blocks) const {
  workspace_.share(blocks);
  blocks.insert(blocks.end(), outgrown_.begin(), outgrown_.end());
}

void CustomCalls::run(const Call& call, const Bindings& bindings, Stream stream) {
  const auto& loaded = static_cast<const CustomTask&>(*call.task);
  const Task& task = loaded.task;
  std::unique_ptr<CustomInstance>& instance = instances_[call.task];
  if (!instance) instance = loaded.definition->instantiate(*task.op.as<ops::Custom>());

  CustomCall custom = {tensors_for(task.inputs, bindings, call.operands),
                       tensors_for(task.results, bindings, std::span(call.operands).subspan(task.inputs.size()))};
  if (device_->is_host()) return instance->run(custom);
  custom.stream = stream;
  custom.reserve_workspace = [this](int64_t bytes) {
    if (!workspace_.holds(bytes)) workspace_.share(outgrown_);
    return workspace_.reserve(*device_, std::max<int64_t>(bytes, 1));
  };
  device_->make_current_for([&] {
    return loaded.definition->launches() ? instance->run(custom)
                                         : run_through_host(*instance, custom, task, bindings, *device_);
  });
}

}  // namespace ingot
