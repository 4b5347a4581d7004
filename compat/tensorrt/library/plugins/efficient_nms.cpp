#include <NvInferPlugin.h>

#include <array>
#include <cstring>

#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

constexpr char nms_type[] = "EfficientNMS_TRT";

const std::array<PluginField, 7> nms_fields = {{{"score_threshold", nullptr, PluginFieldType::kFLOAT32, 1},
                                                {"iou_threshold", nullptr, PluginFieldType::kFLOAT32, 1},
                                                {"max_output_boxes", nullptr, PluginFieldType::kINT32, 1},
                                                {"background_class", nullptr, PluginFieldType::kINT32, 1},
                                                {"score_activation", nullptr, PluginFieldType::kINT32, 1},
                                                {"class_agnostic", nullptr, PluginFieldType::kINT32, 1},
                                                {"box_coding", nullptr, PluginFieldType::kINT32, 1}}};

/// By field, each of which a double holds exactly.
using NmsSettings = std::array<double, nms_fields.size()>;

/// It only carries its settings to `stock_node`, so nothing ever asks it for shapes or runs it.
class NmsPlugin final : public IPluginV2 {
 public:
  explicit NmsPlugin(const NmsSettings& settings) : settings(settings) {}

  const char* getPluginType() const override { return nms_type; }
  const char* getPluginVersion() const override { return "1"; }
  void setPluginNamespace(const char*) override {}
  const char* getPluginNamespace() const override { return ""; }
  IPluginV2* clone() const override { return new NmsPlugin(settings); }
  void destroy() override { delete this; }
  size_t getSerializationSize() const override { return sizeof settings; }
  void serialize(void* buffer) const override { std::memcpy(buffer, &settings, sizeof settings); }
  int32_t getNbOutputs() const override { return 4; }

  Dims getOutputDimensions(int32_t, const Dims*, int32_t) override { return no_dims; }
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configureWithFormat(const Dims*, int32_t, const Dims*, int32_t, DataType, PluginFormat, int32_t) override {}
  int32_t initialize() override { return 0; }
  void terminate() override {}
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  using IPluginV2::enqueue;
  int32_t enqueue(int32_t, const void* const*, void* const*, void*, cudaStream_t) override { return 1; }

  NmsSettings settings;
};

class NmsCreator final : public IPluginCreator {
 public:
  const char* getPluginName() const override { return nms_type; }
  const char* getPluginVersion() const override { return "1"; }
  void setPluginNamespace(const char*) override {}
  const char* getPluginNamespace() const override { return ""; }
  const PluginFieldCollection* getFieldNames() override { return &fields_; }

  IPluginV2* createPlugin(const char*, const PluginFieldCollection* given) override {
    NmsSettings settings = {0.5, 0.5, 100, -1, 0, 0, 0};
    for (int32_t index = 0; given && index < given->nbFields; ++index) {
      const PluginField& field = given->fields[index];
      for (size_t known = 0; known < nms_fields.size(); ++known) {
        if (!field.data || or_empty(field.name) != nms_fields[known].name) continue;
        const bool is_real = nms_fields[known].type == PluginFieldType::kFLOAT32;
        settings[known] =
            is_real ? double{*static_cast<const float*>(field.data)} : *static_cast<const int32_t*>(field.data);
      }
    }
    return new NmsPlugin(settings);
  }

  IPluginV2* deserializePlugin(const char*, const void* data, size_t size) override {
    NmsSettings settings;
    if (size != sizeof settings) return nullptr;
    std::memcpy(&settings, data, size);
    return new NmsPlugin(settings);
  }

 private:
  PluginFieldCollection fields_ = {nms_fields.size(), nms_fields.data()};
};

}  // namespace

std::optional<Operation> stock_node(const IPluginV2& plugin) {
  // By address, since a program may have its own plugin of that name, and may be compiled without RTTI.
  if (plugin.getPluginType() != &nms_type[0]) return std::nullopt;
  Attributes attributes;
  for (size_t index = 0; index < nms_fields.size(); ++index) {
    const double value = static_cast<const NmsPlugin&>(plugin).settings[index];
    if (nms_fields[index].type == PluginFieldType::kFLOAT32) {
      attributes.emplace_back(nms_fields[index].name, value);
    } else {
      attributes.emplace_back(nms_fields[index].name, static_cast<int64_t>(value));
    }
  }
  return Operation{nms_type, attributes};
}

}  // namespace nvinfer1::library

bool initLibNvInferPlugins(void* /*logger*/, const char* space) {
  static auto& creator = *new nvinfer1::library::NmsCreator;
  getPluginRegistry()->registerCreator(creator, space);
  return true;
}
