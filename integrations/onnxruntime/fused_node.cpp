#include "onnxruntime/fused_node.hpp"

#include <algorithm>

#include "onnxruntime/gpu_memory.hpp"

namespace ingot::integrations::ort {
namespace {

bool is_fixed(const Shape& shape) { return std::ranges::count(shape, INGOT_DYNAMIC) == 0; }

Settings for_inputs(Settings settings, const std::vector<Value>& inputs) {
  for (NamedShapes& plan : settings.shapes) {
    std::erase_if(plan, [&](const auto& entry) { return std::ranges::count(inputs, entry.first, &Value::name) == 0; });
  }
  std::erase(settings.shapes, NamedShapes());
  return settings;
}

}  // namespace

FusedNode::FusedNode(const ParsedPartition& partition, const OrtNode* node, const SessionSettings& session)
    : OrtNodeComputeInfo{api_version},
      session_(session),
      settings_(for_inputs(session.build, partition.network.inputs())),
      cached_(session, partition.digest),
      inputs_(find_inputs(partition.network.inputs(), node)),
      output_count_(partition.network.outputs().size()),
      engine_(cached_.load(options())) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void**) -> OrtStatus* { return nullptr; };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* call) {
    return guard([&] { static_cast<FusedNode*>(self)->compute(call); });
  };
  if (engine_) return;
  network_ = partition.network;
  // Otherwise the first run tells what sizes to tune for.
  if (!settings_.shapes.empty() || std::ranges::all_of(network_->inputs(), is_fixed, &Value::shape)) build();
}

std::vector<FusedNode::Input> FusedNode::find_inputs(const std::vector<Value>& values, const OrtNode* node) {
  const Values operands = inputs_of(node);
  std::vector<Input> inputs;
  for (const Value& value : values) {
    const size_t place = std::ranges::find(operands, value.name(), name_of) - operands.begin();
    if (place == operands.size()) {
      fail("this onnxruntime does not pass on ", quote(value.name()), ", which only a subgraph reads: use a later one");
    }
    inputs.push_back({place, value.shape().empty()});
  }
  return inputs;
}

Options FusedNode::options() const {
  Options options = settings_.options();
  options.device(session_.device.name()).on_log(session_.log);
  return options;
}

void FusedNode::build() {
  engine_ = Engine::build(*network_, options());
  network_.reset();
  cached_.save(*engine_);
}

void FusedNode::tune_for_inputs_of(const OrtKernelContext* call) {
  NamedShapes shapes;
  for (const Value& value : network_->inputs()) shapes.emplace(value.name(), input(call, shapes.size()).shape);
  settings_.shapes = {shapes};
}

TensorView FusedNode::input(const OrtKernelContext* call, size_t index) const {
  TensorView tensor = view_of(require_on_device(input_of(call, inputs_[index].place)));
  // onnxruntime does not check the shape of a scalar, and programs often pass a list of one.
  if (inputs_[index].is_scalar && std::ranges::count(tensor.shape, 1) == std::ssize(tensor.shape)) tensor.shape = {};
  return tensor;
}

void* FusedNode::output_memory(OrtKernelContext* call, size_t index, const Shape& shape) const {
  OrtValue* tensor = output_of(call, index, shape);
  require_on_device(tensor);
  return get(api->GetTensorMutableData, tensor);
}

const OrtValue* FusedNode::require_on_device(const OrtValue* tensor) const {
  if (!is_on(session_.device, tensor)) fail("onnxruntime gave a tensor that is not on ", session_.device.name());
  return tensor;
}

void FusedNode::compute(OrtKernelContext* call) {
  std::unique_lock lock(mutex_);
  if (!engine_) {
    tune_for_inputs_of(call);
    build();
  }
  if (idle_runners_.empty()) idle_runners_.push_back(std::make_unique<Runner>(*engine_, session_.device, session_.log));
  std::unique_ptr<Runner> runner = std::move(idle_runners_.back());
  idle_runners_.pop_back();
  lock.unlock();

  run(*runner, call);

  lock.lock();
  idle_runners_.push_back(std::move(runner));
}

void FusedNode::run(Runner& runner, OrtKernelContext* call) const {
  Context& context = runner.context();
  std::vector<const void*> inputs(inputs_.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorView tensor = input(call, index);
    context.set_input_shape(index, tensor.shape);
    inputs[index] = tensor.data;
  }

  // An output is staged if its size depends on data, or if it is bound to an input's buffer.
  std::vector<void*> outputs(output_count_);
  for (size_t index = 0; index < output_count_; ++index) {
    const std::optional<Shape> shape = runner.shape_before_run(index);
    void* memory = shape ? output_memory(call, index, *shape) : nullptr;
    if (std::ranges::count(inputs, memory) == 0) outputs[index] = memory;
  }

  const Stream stream = stream_of(call);
  context.execute(inputs, outputs, stream);
  if (std::ranges::count(outputs, nullptr) == 0) return;
  for (size_t index = 0; index < output_count_; ++index) {
    if (outputs[index]) continue;
    const Buffer& staged = runner.staged(index);
    session_.device.copy(output_memory(call, index, runner.staged_shape(index)), staged.data(), staged.size(), stream);
  }
  session_.device.wait(stream);
}

Stream FusedNode::stream_of(const OrtKernelContext* call) const {
  if (!session_.device.is_gpu()) return nullptr;
  // There is one if CUDA's provider has some of the nodes, whose work must come first.
  const Stream shared = get(api->KernelContext_GetGPUComputeStream, call);
  return shared ? shared : session_.stream.value_or(thread_stream);
}

}  // namespace ingot::integrations::ort
