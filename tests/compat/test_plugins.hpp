#pragma once

#include <NvInfer.h>

#include <cstring>

#include "compat/memory.hpp"

// Plugins for the tests. They compute on the host, wherever their buffers are.
namespace compat {

inline int live_plugins = 0;

/// What all plugins have to say. `Self` has a `type`, and a `State` that is all there is to serialise.
template <typename Self, typename Interface, typename State>
class TestPlugin : public Interface {
 public:
  explicit TestPlugin(State given = {}) : state(given) { ++live_plugins; }
  ~TestPlugin() override { --live_plugins; }

  const char* getPluginType() const noexcept override { return Self::type; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  void setPluginNamespace(const char*) noexcept override {}
  const char* getPluginNamespace() const noexcept override { return ""; }
  Interface* clone() const noexcept override { return new Self(state); }
  void destroy() noexcept override { delete this; }
  size_t getSerializationSize() const noexcept override { return sizeof state; }
  void serialize(void* buffer) const noexcept override { std::memcpy(buffer, &state, sizeof state); }
  int32_t getNbOutputs() const noexcept override { return 1; }
  nvinfer1::DataType getOutputDataType(int32_t, const nvinfer1::DataType* inputs, int32_t) const noexcept override {
    return inputs[0];
  }
  int32_t initialize() noexcept override { return !(is_ready = true); }
  void terminate() noexcept override {}

  State state;
  bool is_ready = false;
};

template <typename Plugin>
class TestCreator : public nvinfer1::IPluginCreator {
 public:
  const char* getPluginName() const noexcept override { return Plugin::type; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  void setPluginNamespace(const char*) noexcept override {}
  const char* getPluginNamespace() const noexcept override { return ""; }
  const nvinfer1::PluginFieldCollection* getFieldNames() noexcept override { return &fields_; }

  nvinfer1::IPluginV2* createPlugin(const char*, const nvinfer1::PluginFieldCollection* given) noexcept override {
    const bool is_valid = given->nbFields == 1 && given->fields[0].type == field_.type;
    return is_valid ? new Plugin({*static_cast<const int32_t*>(given->fields[0].data)}) : nullptr;
  }
  nvinfer1::IPluginV2* deserializePlugin(const char*, const void* data, size_t size) noexcept override {
    auto* plugin = new Plugin;
    std::memcpy(&plugin->state, data, size);
    return plugin;
  }

 private:
  nvinfer1::PluginField field_{"times", nullptr, nvinfer1::PluginFieldType::kINT32, 1};
  nvinfer1::PluginFieldCollection fields_{1, &field_};
};

struct Repetition {
  int32_t times;
  int32_t length;
};

/// Gives each row `times` over.
class RepeatPlugin : public TestPlugin<RepeatPlugin, nvinfer1::IPluginV2DynamicExt, Repetition> {
 public:
  using Desc = nvinfer1::PluginTensorDesc;
  using TestPlugin::TestPlugin;
  static constexpr const char* type = "Repeat";

  nvinfer1::DimsExprs getOutputDimensions(int32_t, const nvinfer1::DimsExprs* inputs, int32_t,
                                          nvinfer1::IExprBuilder& builder) noexcept override {
    nvinfer1::DimsExprs dims = inputs[0];
    dims.d[1] = builder.operation(nvinfer1::DimensionOperation::kPROD, *dims.d[1], *builder.constant(state.times));
    return dims;
  }
  bool supportsFormatCombination(int32_t position, const Desc* all, int32_t, int32_t) noexcept override {
    return all[position].type == nvinfer1::DataType::kFLOAT && all[position].format == nvinfer1::TensorFormat::kLINEAR;
  }
  void configurePlugin(const nvinfer1::DynamicPluginTensorDesc* inputs, int32_t,
                       const nvinfer1::DynamicPluginTensorDesc*, int32_t) noexcept override {
    state.length = static_cast<int32_t>(inputs[0].desc.dims.d[1]);
  }
  size_t getWorkspaceSize(const Desc*, int32_t, const Desc*, int32_t) const noexcept override { return 0; }
  int32_t enqueue(const Desc*, const Desc* output, const void* const* inputs, void* const* outputs, void*,
                  cudaStream_t) noexcept override {
    for (int32_t piece = 0; piece < output->dims.d[0] * state.times; ++piece) {
      copy(static_cast<float*>(outputs[0]) + piece * state.length,
           static_cast<const float*>(inputs[0]) + piece / state.times * state.length, state.length);
    }
    return is_ready ? 0 : 1;
  }
};

}  // namespace compat
