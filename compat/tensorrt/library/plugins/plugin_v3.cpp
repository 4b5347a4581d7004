#include <algorithm>
#include <span>

#include "plugins/plugin_fields.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

void check_status(int32_t status, const char* call) { require(status == 0, "the plugin's ", call, " gave ", status); }

std::unique_ptr<IPluginV3> own_v3(IPluginV3* made, const char* call) {
  require(made, "the plugin's ", call, " gave null");
  return std::unique_ptr<IPluginV3>(made);
}

std::vector<DynamicPluginTensorDesc> with_bounds(const PluginTensorDesc* descs, int32_t count) {
  std::vector<DynamicPluginTensorDesc> all;
  for (const PluginTensorDesc& desc : std::span(descs, count)) all.push_back({desc, desc.dims, desc.dims, desc.dims});
  return all;
}

/// Only the library calls it, so it may throw.
class V3Plugin final : public IPluginV2DynamicExt {
 public:
  /// A plugin may keep pointers into the fields that it was made from.
  explicit V3Plugin(std::unique_ptr<IPluginV3> plugin, std::shared_ptr<const UnpackedFields> fields = nullptr)
      : fields_(std::move(fields)), plugin_(std::move(plugin)) {}

  IPluginV3& plugin() const { return *plugin_; }

  const char* getPluginType() const override { return core().getPluginName(); }
  const char* getPluginVersion() const override { return core().getPluginVersion(); }
  const char* getPluginNamespace() const override { return core().getPluginNamespace(); }
  void setPluginNamespace(const char*) override {}
  IPluginV2DynamicExt* clone() const override { return new V3Plugin(own_v3(plugin_->clone(), "clone"), fields_); }
  void destroy() override { delete this; }
  size_t getSerializationSize() const override { return state().size(); }
  void serialize(void* buffer) const override { std::ranges::copy(state(), static_cast<char*>(buffer)); }
  int32_t getNbOutputs() const override { return build().getNbOutputs(); }

  DataType getOutputDataType(int32_t index, const DataType* inputs, int32_t count) const override {
    std::vector<DataType> outputs(getNbOutputs());
    check_status(build().getOutputDataTypes(outputs.data(), getNbOutputs(), inputs, count), "getOutputDataTypes");
    return outputs.at(index);
  }

  DimsExprs getOutputDimensions(int32_t index, const DimsExprs* inputs, int32_t count, IExprBuilder& builder) override {
    std::vector<DimsExprs> outputs(getNbOutputs());
    check_status(build().getOutputShapes(inputs, count, nullptr, 0, outputs.data(), getNbOutputs(), builder),
                 "getOutputShapes");
    return outputs.at(index);
  }

  bool supportsFormatCombination(int32_t position, const PluginTensorDesc* all, int32_t inputs,
                                 int32_t outputs) override {
    return build().supportsFormatCombination(position, with_bounds(all, inputs + outputs).data(), inputs, outputs);
  }

  void configurePlugin(const DynamicPluginTensorDesc* inputs, int32_t input_count,
                       const DynamicPluginTensorDesc* outputs, int32_t output_count) override {
    if (!attached_)
      check_status(build().configurePlugin(inputs, input_count, outputs, output_count), "configurePlugin");
    input_count_ = input_count;
    output_count_ = output_count;
    has_new_shapes_ = true;
  }

  size_t getWorkspaceSize(const PluginTensorDesc* inputs, int32_t input_count, const PluginTensorDesc* outputs,
                          int32_t output_count) const override {
    return build().getWorkspaceSize(with_bounds(inputs, input_count).data(), input_count,
                                    with_bounds(outputs, output_count).data(), output_count);
  }

  int32_t initialize() override {
    static IPluginResourceContext resources;
    std::vector<int32_t> tactics(std::max(build().getNbTactics(), 0));
    if (!tactics.empty())
      check_status(build().getValidTactics(tactics.data(), static_cast<int32_t>(tactics.size())), "getValidTactics");
    attached_ = own_v3(runtime(*plugin_).attachToContext(&resources), "attachToContext");
    check_status(runtime(*attached_).setTactic(tactics.empty() ? 0 : tactics.front()), "setTactic");
    return 0;
  }
  void terminate() override { attached_.reset(); }

  int32_t enqueue(const PluginTensorDesc* input_descs, const PluginTensorDesc* output_descs, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) override {
    IPluginV3OneRuntime& running = runtime(*attached_);
    if (has_new_shapes_)
      check_status(running.onShapeChange(input_descs, input_count_, output_descs, output_count_), "onShapeChange");
    has_new_shapes_ = false;
    return running.enqueue(input_descs, output_descs, inputs, outputs, workspace, stream);
  }

 private:
  using IPluginV2DynamicExt::configurePlugin;
  using IPluginV2DynamicExt::enqueue;
  using IPluginV2DynamicExt::getOutputDimensions;
  using IPluginV2DynamicExt::getWorkspaceSize;

  template <typename Capability>
  static Capability& capability(IPluginV3& plugin, PluginCapabilityType type, const char* name) {
    IPluginCapability* given = plugin.getCapabilityInterface(type);
    require(given, "the plugin lacks the capability ", name, ", which Ingot needs in both phases");
    return static_cast<Capability&>(*given);
  }
  IPluginV3OneCore& core() const {
    return capability<IPluginV3OneCore>(*plugin_, PluginCapabilityType::kCORE, "kCORE");
  }
  IPluginV3OneBuild& build() const {
    return capability<IPluginV3OneBuild>(*plugin_, PluginCapabilityType::kBUILD, "kBUILD");
  }
  static IPluginV3OneRuntime& runtime(IPluginV3& plugin) {
    return capability<IPluginV3OneRuntime>(plugin, PluginCapabilityType::kRUNTIME, "kRUNTIME");
  }

  std::string state() const {
    const PluginFieldCollection* fields = runtime(*plugin_).getFieldsToSerialize();
    return fields ? pack_fields(*fields) : "";
  }

  std::shared_ptr<const UnpackedFields> fields_;
  std::unique_ptr<IPluginV3> plugin_;
  std::unique_ptr<IPluginV3> attached_;
  int32_t input_count_ = 0;
  int32_t output_count_ = 0;
  bool has_new_shapes_ = true;
};

class V3Creator final : public IPluginCreator {
 public:
  explicit V3Creator(IPluginCreatorV3One& creator) : creator_(creator) {}

  const char* getPluginName() const override { return creator_.getPluginName(); }
  const char* getPluginVersion() const override { return creator_.getPluginVersion(); }
  const char* getPluginNamespace() const override { return creator_.getPluginNamespace(); }
  void setPluginNamespace(const char*) override {}
  const PluginFieldCollection* getFieldNames() override { return creator_.getFieldNames(); }

  IPluginV2* createPlugin(const char* name, const PluginFieldCollection* fields) override {
    return new V3Plugin(own_v3(creator_.createPlugin(name, fields, TensorRTPhase::kBUILD), "createPlugin"));
  }

  IPluginV2* deserializePlugin(const char* name, const void* data, size_t size) override {
    const auto fields = std::make_shared<const UnpackedFields>(std::string_view(static_cast<const char*>(data), size));
    const PluginFieldCollection view = fields->view();
    return new V3Plugin(own_v3(creator_.createPlugin(name, &view, TensorRTPhase::kRUNTIME), "createPlugin"), fields);
  }

 private:
  IPluginCreatorV3One& creator_;
};

}  // namespace

PluginV3Layer::PluginV3Layer(IPluginV3& given)
    : PluginHolder{std::make_shared<V3Plugin>(own_v3(given.clone(), "clone")), ""} {
  space = or_empty(plugin->getPluginNamespace());
}

IPluginV3& PluginV3Layer::getPlugin() noexcept { return static_cast<V3Plugin&>(*plugin).plugin(); }

std::unique_ptr<IPluginCreator> adapt_creator(IPluginCreatorV3One& creator) {
  return std::make_unique<V3Creator>(creator);
}

}  // namespace nvinfer1::library
