#include <NvInferPlugin.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "plugins/plugin_fields.hpp"
#include "plugins/plugins.hpp"
#include "plugins/stock_kinds.hpp"

// A stock plugin only carries its fields to `stock_node`, so nothing ever asks it for shapes or runs it.
namespace nvinfer1::library {
namespace {

/// What a stock plugin of either family, or its creator, says that it is.
struct StockName {
  const StockKind* kind;
  const char* version;
};

const PluginField* listed_field(const StockKind& kind, const char* name) {
  const auto found = std::ranges::find(kind.fields, or_empty(name), &PluginField::name);
  return found == kind.fields.end() ? nullptr : &*found;
}

/// Packs the fields that the plugin has. TensorRT's creators go by their own types and lengths where those are fixed,
/// so programs get away with leaving them out.
std::string pack_listed(const StockKind& kind, const PluginFieldCollection* given) {
  std::vector<PluginField> fields;
  for (PluginField field : given ? std::span(given->fields, given->nbFields) : std::span<const PluginField>()) {
    const PluginField* listed = listed_field(kind, field.name);
    if (!listed || !field.data) continue;
    if (field.type == PluginFieldType::kUNKNOWN) field.type = listed->type;
    if (listed->length > 0) field.length = listed->length;
    if (field.type == PluginFieldType::kCHAR && field.length <= 1) {
      field.length = static_cast<int32_t>(std::strlen(static_cast<const char*>(field.data)));
    }
    if (field.length > 0) fields.push_back(field);
  }
  return pack_fields({static_cast<int32_t>(fields.size()), fields.data()});
}

ingot::DataType element_type(const PluginField& field) {
  switch (field.type) {
    case PluginFieldType::kFLOAT16: return INGOT_FLOAT16;
    case PluginFieldType::kFLOAT32: return INGOT_FLOAT32;
    case PluginFieldType::kFLOAT64: return INGOT_FLOAT64;
    case PluginFieldType::kINT8: return INGOT_INT8;
    case PluginFieldType::kINT16: return INGOT_INT16;
    case PluginFieldType::kINT32: return INGOT_INT32;
    case PluginFieldType::kINT64: return INGOT_INT64;
    default: fail("the plugin's field ", quote(field.name), " must hold integers or floats");
  }
}

Attribute attribute_of(const PluginField& field, const PluginField& listed) {
  if (listed.type == PluginFieldType::kCHAR) {
    const auto* letters = static_cast<const char*>(field.data);
    return {field.name, std::string(letters, std::find(letters, letters + field.length, '\0'))};
  }
  const ingot::Tensor given(element_type(field), {field.length}, field.data);
  if (listed.length == 0) return {field.name, given};
  if (listed.type == PluginFieldType::kFLOAT32)
    return {field.name, *static_cast<const double*>(given.convert(INGOT_FLOAT64).data())};
  const ingot::Tensor wide = given.convert(INGOT_INT64);
  const auto* values = static_cast<const int64_t*>(wide.data());
  return listed.length == 1 ? Attribute(field.name, values[0])
                            : Attribute(field.name, Shape(values, values + field.length));
}

class StockPlugin final : public IPluginV2 {
 public:
  StockPlugin(StockName name, std::string fields) : name_(name), fields_(std::move(fields)) {}

  const char* getPluginType() const override { return name_.kind->type; }
  const char* getPluginVersion() const override { return name_.version; }
  void setPluginNamespace(const char*) override {}
  const char* getPluginNamespace() const override { return ""; }
  IPluginV2* clone() const override { return new StockPlugin(name_, fields_); }
  void destroy() override { delete this; }
  size_t getSerializationSize() const override { return fields_.size(); }
  void serialize(void* buffer) const override { std::ranges::copy(fields_, static_cast<char*>(buffer)); }
  int32_t getNbOutputs() const override { return name_.kind->outputs; }

  Dims getOutputDimensions(int32_t, const Dims*, int32_t) override { return no_dims; }
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configureWithFormat(const Dims*, int32_t, const Dims*, int32_t, DataType, PluginFormat, int32_t) override {}
  int32_t initialize() override { return 0; }
  void terminate() override {}
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  using IPluginV2::enqueue;
  int32_t enqueue(int32_t, const void* const*, void* const*, void*, cudaStream_t) override { return 1; }

 private:
  StockName name_;
  std::string fields_;
};

class StockPluginV3 final : public IPluginV3,
                            public IPluginV3OneCore,
                            public IPluginV3OneBuild,
                            public IPluginV3OneRuntime {
 public:
  StockPluginV3(StockName name, std::shared_ptr<const UnpackedFields> fields)
      : name_(name), fields_(std::move(fields)), view_(fields_->view()) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    return static_cast<IPluginV3OneRuntime*>(this);
  }
  IPluginV3* clone() override { return new StockPluginV3(name_, fields_); }
  const char* getPluginName() const override { return name_.kind->type; }
  const char* getPluginVersion() const override { return name_.version; }
  const char* getPluginNamespace() const override { return ""; }
  int32_t getNbOutputs() const override { return name_.kind->outputs; }
  const PluginFieldCollection* getFieldsToSerialize() override { return &view_; }

  int32_t getOutputDataTypes(DataType*, int32_t, const DataType*, int32_t) const override { return 1; }
  int32_t getOutputShapes(const DimsExprs*, int32_t, const DimsExprs*, int32_t, DimsExprs*, int32_t,
                          IExprBuilder&) override {
    return 1;
  }
  bool supportsFormatCombination(int32_t, const DynamicPluginTensorDesc*, int32_t, int32_t) override { return false; }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*, int32_t) override {
    return 1;
  }
  IPluginV3* attachToContext(IPluginResourceContext*) override { return nullptr; }
  int32_t onShapeChange(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) override { return 1; }
  int32_t enqueue(const PluginTensorDesc*, const PluginTensorDesc*, const void* const*, void* const*, void*,
                  cudaStream_t) override {
    return 1;
  }

 private:
  StockName name_;
  std::shared_ptr<const UnpackedFields> fields_;
  PluginFieldCollection view_;
};

/// What the creators of both families share.
template <typename Interface>
class StockCreating : public Interface {
 public:
  explicit StockCreating(StockName name) : name_(name) {}

  const char* getPluginName() const override { return name_.kind->type; }
  const char* getPluginVersion() const override { return name_.version; }
  const char* getPluginNamespace() const override { return ""; }
  const PluginFieldCollection* getFieldNames() override { return &fields_; }

 protected:
  StockName name_;

 private:
  PluginFieldCollection fields_ = {static_cast<int32_t>(name_.kind->fields.size()), name_.kind->fields.data()};
};

struct StockCreator final : StockCreating<IPluginCreator> {
  using StockCreating::StockCreating;

  void setPluginNamespace(const char*) override {}
  IPluginV2* createPlugin(const char*, const PluginFieldCollection* given) override {
    return new StockPlugin(name_, pack_listed(*name_.kind, given));
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t size) override {
    return new StockPlugin(name_, std::string(static_cast<const char*>(data), size));
  }
};

struct StockCreatorV3 final : StockCreating<IPluginCreatorV3One> {
  using StockCreating::StockCreating;

  IPluginV3* createPlugin(const char*, const PluginFieldCollection* given, TensorRTPhase) override {
    return new StockPluginV3(name_, std::make_shared<const UnpackedFields>(pack_listed(*name_.kind, given)));
  }
};

/// They are never destroyed, like the registry.
std::vector<IPluginCreatorInterface*> make_stock_creators() {
  std::vector<IPluginCreatorInterface*> creators;
  for (const StockKind& kind : stock_kinds()) {
    for (const char* version : kind.v2_versions) creators.push_back(new StockCreator({&kind, version}));
    for (const char* version : kind.v3_versions) creators.push_back(new StockCreatorV3({&kind, version}));
  }
  return creators;
}

}  // namespace

std::optional<Operation> stock_node(const IPluginV2& plugin) {
  // By address, since a program may have its own plugin of that name, and may be compiled without RTTI.
  const auto kind = std::ranges::find(stock_kinds(), plugin.getPluginType(), &StockKind::type);
  if (kind == stock_kinds().end()) return std::nullopt;
  std::string state(plugin.getSerializationSize(), '\0');
  plugin.serialize(state.data());
  const UnpackedFields fields(state);

  Operation node = {kind->type, {{plugin_attribute::version, or_empty(plugin.getPluginVersion())}}, plugin_domain};
  for (const PluginField& field : std::span(fields.view().fields, fields.view().nbFields)) {
    const PluginField* listed = listed_field(*kind, field.name);
    require(listed && field.data, "the plugin's fields are damaged");
    node.attributes.push_back(attribute_of(field, *listed));
  }
  return node;
}

}  // namespace nvinfer1::library

bool initLibNvInferPlugins(void* /*logger*/, const char* space) {
  static const auto creators = nvinfer1::library::make_stock_creators();
  for (auto* creator : creators) nvinfer1::library::register_stock_creator(*creator, space);
  return true;
}
