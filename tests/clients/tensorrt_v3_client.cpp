// A program for release 10. It builds an engine around a V3 plugin, passes it through streams, and prints two runs.
#include <NvInfer.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <sstream>

#include "compat/memory.hpp"

namespace {

using namespace nvinfer1;

/// Appends `tail` to a vector. It computes on the host, wherever its buffers are.
class Append final : public IPluginV3, public IPluginV3OneCore, public IPluginV3OneBuild, public IPluginV3OneRuntime {
 public:
  explicit Append(std::vector<float> tail) : tail_(std::move(tail)) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return static_cast<IPluginV3OneCore*>(this);
  }
  IPluginV3* clone() noexcept override { return new Append(tail_); }
  IPluginV3* attachToContext(IPluginResourceContext*) noexcept override { return clone(); }
  const char* getPluginName() const noexcept override { return "Append"; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &fields_; }

  int32_t getNbOutputs() const noexcept override { return 1; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType* inputs, int32_t) const noexcept override {
    outputs[0] = inputs[0];
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs*, int32_t, DimsExprs* outputs, int32_t,
                          IExprBuilder& builder) noexcept override {
    outputs[0] = {1, {builder.operation(DimensionOperation::kSUM, *inputs[0].d[0], *builder.constant(field_.length))}};
    return 0;
  }
  bool supportsFormatCombination(int32_t position, const DynamicPluginTensorDesc* all, int32_t,
                                 int32_t) noexcept override {
    return all[position].desc.type == DataType::kFLOAT;
  }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return 0;
  }

  int32_t onShapeChange(const PluginTensorDesc* inputs, int32_t, const PluginTensorDesc*, int32_t) noexcept override {
    length_ = inputs[0].dims.d[0];
    return 0;
  }
  int32_t enqueue(const PluginTensorDesc*, const PluginTensorDesc*, const void* const* inputs, void* const* outputs,
                  void*, cudaStream_t) override {
    compat::copy(outputs[0], inputs[0], length_);
    compat::copy(static_cast<float*>(outputs[0]) + length_, tail_.data(), tail_.size());
    return 0;
  }

 private:
  std::vector<float> tail_;
  int64_t length_ = 0;
  PluginField field_{"tail", tail_.data(), PluginFieldType::kFLOAT32, static_cast<int32_t>(tail_.size())};
  PluginFieldCollection fields_{1, &field_};
};

class AppendCreator final : public IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return "Append"; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const PluginFieldCollection* getFieldNames() noexcept override { return nullptr; }
  IPluginV3* createPlugin(const char*, const PluginFieldCollection* given, TensorRTPhase) noexcept override {
    const auto* tail = static_cast<const float*>(given->fields[0].data);
    return new Append({tail, tail + given->fields[0].length});
  }
};

REGISTER_TENSORRT_PLUGIN(AppendCreator);

struct Printer final : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::cout << message << '\n';
  }
};

struct Stream final : IStreamWriter, IStreamReaderV2 {
  int64_t write(const void* data, int64_t size) override { return bytes.sputn(static_cast<const char*>(data), size); }
  int64_t read(void* data, int64_t size, cudaStream_t) override { return bytes.sgetn(static_cast<char*>(data), size); }
  bool seek(int64_t, SeekPosition) override { return false; }

  std::stringbuf bytes;
};

bool build(Printer& printer, Stream& stream) {
  const std::unique_ptr<IBuilder> builder(createInferBuilder(printer));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  const std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  const float tail[] = {8, 9};
  const PluginField field("tail", tail, PluginFieldType::kFLOAT32, 2);
  const PluginFieldCollection fields = {1, &field};
  auto* creator = static_cast<IPluginCreatorV3One*>(getPluginRegistry()->getCreator("Append", "1"));
  const std::unique_ptr<IPluginV3> plugin(creator->createPlugin("", &fields, TensorRTPhase::kBUILD));
  ITensor* x = network->addInput("x", DataType::kFLOAT, Dims{1, {-1}});
  network->markOutput(*network->addPluginV3(&x, 1, nullptr, 0, *plugin)->getOutput(0));
  return builder->buildSerializedNetworkToStream(*network, *config, stream);
}

bool print_run(IExecutionContext& context, std::vector<float> values) {
  context.setInputShape("x", Dims{1, {static_cast<int64_t>(values.size())}});
  const size_t count = context.getTensorShape(context.getEngine().getIOTensorName(1)).d[0];
  const std::shared_ptr<void> x = compat::allocate(values.size() * sizeof(float));
  const std::shared_ptr<void> y = compat::allocate(count * sizeof(float));
  compat::copy(x.get(), values.data(), values.size());
  void* const bindings[] = {x.get(), y.get()};
  if (!context.executeV2(bindings)) return false;
  values.resize(count);
  compat::copy(values.data(), y.get(), count);
  for (const float value : values) std::cout << value;
  std::cout << '\n';
  return true;
}

}  // namespace

int main() {
  Printer printer;
  Stream stream;
  if (!build(printer, stream)) return 1;
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(printer));
  const std::unique_ptr<ICudaEngine> engine(runtime->deserializeCudaEngine(stream));
  const std::unique_ptr<IExecutionContext> context(engine ? engine->createExecutionContext() : nullptr);
  return context && print_run(*context, {1}) && print_run(*context, {1, 2, 3}) ? 0 : 1;
}
