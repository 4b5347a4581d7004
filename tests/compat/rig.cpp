#include "compat/rig.hpp"

#include <cmath>
#include <numeric>

#include "compat/memory.hpp"

namespace compat {
Dims dims(const Sizes& sizes) {
  Dims result = {static_cast<int>(sizes.size()), {}};
  std::copy(sizes.begin(), sizes.end(), result.d);
  return result;
}

Sizes sizes_of(const Dims& dims) { return {dims.d, dims.d + std::max(dims.nbDims, 0)}; }

int count_of(const Dims& dims) { return std::accumulate(dims.d, dims.d + dims.nbDims, 1, std::multiplies<>()); }

Floats counting(int count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

Floats wave(int count, int seed) {
  Floats values = counting(count);
  for (float& value : values) value = std::sin(value * (0.7F + 0.31F * seed) + seed);
  return values;
}

Floats joined(Floats first, const Floats& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Buffer::Buffer(size_t bytes) : memory_(allocate(bytes)) {}

Buffer::Buffer(const Floats& values, DataType type) : Buffer(values.size() * 4) {
  if (type == DataType::kINT32) std::copy(values.begin(), values.end(), static_cast<int32_t*>(data()));
  if (type == DataType::kFLOAT) std::copy(values.begin(), values.end(), static_cast<float*>(data()));
}

Floats Buffer::read(int count, DataType type) const {
  finish();
  if (type == DataType::kINT32) return {static_cast<int32_t*>(data()), static_cast<int32_t*>(data()) + count};
  if (type == DataType::kBOOL) return {static_cast<bool*>(data()), static_cast<bool*>(data()) + count};
  return {static_cast<float*>(data()), static_cast<float*>(data()) + count};
}

std::vector<Floats> execute(IExecutionContext& context, const std::vector<Floats>& inputs, int batch) {
  const ICudaEngine& engine = context.getEngine();
  const int ports = engine.getNbIOTensors();
  const auto count = [&](int port) { return batch * count_of(context.getBindingDimensions(port)); };
  std::vector<Buffer> buffers;
  std::vector<void*> bindings(context.getOptimizationProfile() * ports);
  for (int port = 0; port < ports; ++port) {
    const bool is_input = engine.bindingIsInput(port);
    buffers.emplace_back(is_input ? inputs.at(port) : Floats(count(port)), engine.getBindingDataType(port));
    bindings.push_back(buffers.back().data());
  }
  std::vector<Floats> outputs;
  if (!context.execute(batch, bindings.data())) return outputs;
  for (int port = inputs.size(); port < ports; ++port) {
    outputs.push_back(buffers[port].read(count(port), engine.getBindingDataType(port)));
  }
  return outputs;
}

Rig::Rig(uint32_t flags) : network(builder->createNetworkV2(flags)) {
  builder->setMaxBatchSize(3);
  config->clearFlag(BuilderFlag::kTF32);
}

Weights Rig::weights(const Floats& values) {
  return {DataType::kFLOAT, floats_.emplace_back(values).data(), std::ssize(values)};
}

ITensor& Rig::input(const Sizes& sizes, DataType type) {
  return *network->addInput(std::string(1, 'a' + network->getNbInputs()).c_str(), type, dims(sizes));
}

ITensor& Rig::constant(const Sizes& sizes, const Floats& values) {
  return *network->addConstant(dims(sizes), weights(values))->getOutput(0);
}

ITensor& Rig::integers(const Sizes& sizes, const std::vector<int32_t>& values) {
  const Weights kept = {DataType::kINT32, integers_.emplace_back(values).data(), std::ssize(values)};
  return *network->addConstant(dims(sizes), kept)->getOutput(0);
}

void Rig::add_profile(const char* input, const Sizes& min, const Sizes& opt, const Sizes& max) {
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  config->addOptimizationProfile(profile);
  profile->setDimensions(input, OptProfileSelector::kMIN, dims(min));
  profile->setDimensions(input, OptProfileSelector::kOPT, dims(opt));
  profile->setDimensions(input, OptProfileSelector::kMAX, dims(max));
}

void Rig::mark(ILayer* layer) {
  for (int output = 0; output < layer->getNbOutputs(); ++output) network->markOutput(*layer->getOutput(output));
}

std::unique_ptr<ICudaEngine> Rig::build() {
  const std::unique_ptr<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(log));
  std::unique_ptr<ICudaEngine> engine(plan ? runtime->deserializeCudaEngine(plan->data(), plan->size()) : nullptr);
  if (!engine) throw std::runtime_error(log.errors);
  return engine;
}

std::vector<Floats> Rig::run(const std::vector<Floats>& inputs, int batch) {
  const std::unique_ptr<IExecutionContext> context(build()->createExecutionContext());
  std::vector<Floats> outputs = execute(*context, inputs, batch);
  if (!log.errors.empty()) throw std::runtime_error(log.errors);
  return outputs;
}

std::string Rig::refusal() {
  const std::unique_ptr<ICudaEngine> engine(builder->buildEngineWithConfig(*network, *config));
  return engine ? "it was built" : log.errors;
}

}  // namespace compat
