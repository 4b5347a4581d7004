// Plugins of the V2 family, their creators and the registry.
#ifndef NV_INFER_RUNTIME_PLUGIN_H
#define NV_INFER_RUNTIME_PLUGIN_H

#include <vector>

#include "NvInferLegacyDims.h"

// Every plugin overrides only some of the forms of enqueue and configurePlugin, as it should.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diag_suppress 611, 997
#endif

namespace nvinfer1 {

class IPluginV3;

using PluginFormat = TensorFormat;
enum class PluginVersion : uint8_t { kV2, kV2_EXT, kV2_IOEXT, kV2_DYNAMICEXT };
INGOT_ENUM(DimensionOperation, kSUM, kPROD, kMAX, kMIN, kSUB, kEQUAL, kLESS, kFLOOR_DIV, kCEIL_DIV)
INGOT_ENUM(PluginFieldType, kFLOAT16, kFLOAT32, kFLOAT64, kINT8, kINT16, kINT32, kCHAR, kDIMS, kUNKNOWN, kBF16, kINT64,
           kFP8, kINT4, kFP4)

struct PluginTensorDesc {
  Dims dims;
  DataType type;
  TensorFormat format;
  float scale;
};

struct DynamicPluginTensorDesc {
  PluginTensorDesc desc;
  Dims min;
  Dims max;
  Dims opt;
};

class IDimensionExpr : public INoCopy {
 public:
  bool isConstant() const noexcept { return mIsConstant; }
  bool isSizeTensor() const noexcept { return false; }
  detail::Size getConstantValue() const noexcept { return mIsConstant ? static_cast<detail::Size>(mValue) : -1; }

 protected:
  bool mIsConstant = false;
  int64_t mValue = 0;
};

class IExprBuilder : public INoCopy {
 public:
  virtual IDimensionExpr const* constant(int64_t value) noexcept = 0;
  virtual IDimensionExpr const* operation(DimensionOperation operation, IDimensionExpr const& left,
                                          IDimensionExpr const& right) noexcept = 0;
  /// It fails the build: the sizes of a plugin's outputs cannot depend on data.
  virtual IDimensionExpr const* declareSizeTensor(int32_t output, IDimensionExpr const& usual,
                                                  IDimensionExpr const& most) noexcept = 0;
};

class DimsExprs {
 public:
  int32_t nbDims;
  IDimensionExpr const* d[Dims::MAX_DIMS];
};

namespace detail {

struct PluginPort {
  Dims64 dims;
  DataType type;
};

/// A plugin's inputs and then its outputs. Unless it is an IPluginV2DynamicExt, their sizes leave out the batch.
struct PluginPorts {
  PluginPort const* all;
  int32_t inputs;
  int32_t outputs;
  int32_t maxBatch;

  PluginPort const* begin() const { return all; }
  PluginPort const* end() const { return all + inputs + outputs; }
};

struct PluginLaunch {
  int32_t batch;
  void const* const* inputs;
  void* const* outputs;
  void* workspace;
  cudaStream_t stream;
};

static inline std::vector<Dims> dimsOf(PluginPorts const& ports) {
  std::vector<Dims> all;
  for (PluginPort const& port : ports) all.push_back(claimed(port.dims));
  return all;
}

static inline std::vector<PluginTensorDesc> describe(PluginPorts const& ports) {
  std::vector<PluginTensorDesc> all;
  for (PluginPort const& port : ports) all.push_back({claimed(port.dims), port.type, TensorFormat::kLINEAR, 1.0F});
  return all;
}

/// How the library calls a plugin. Each interface below translates for itself, in code that is compiled with the
/// plugin, and so has its width of sizes.
class PluginBridge {
 public:
  virtual PluginVersion bridgeVersion() const = 0;
  virtual Dims64 bridgeOutputDimensions(int32_t index, PluginPorts const& ports) = 0;
  virtual bool bridgeSupports(int32_t position, PluginPorts const& ports) = 0;
  virtual void bridgeConfigure(PluginPorts const& ports) = 0;
  virtual size_t bridgeWorkspaceSize(PluginPorts const& ports) const = 0;
  virtual int32_t bridgeEnqueue(PluginPorts const& ports, PluginLaunch const& launch) = 0;

 protected:
  virtual ~PluginBridge() = default;
};

}  // namespace detail

class IPluginV2 : public detail::PluginBridge {
 public:
  ~IPluginV2() override = default;

  virtual int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual char const* getPluginType() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual void setPluginNamespace(char const* name) = 0;
  virtual char const* getPluginNamespace() const = 0;
  virtual IPluginV2* clone() const = 0;
  virtual void destroy() = 0;
  virtual size_t getSerializationSize() const = 0;
  virtual void serialize(void* buffer) const = 0;

  virtual int32_t getNbOutputs() const = 0;
  virtual Dims getOutputDimensions(int32_t index, Dims const* inputs, int32_t inputCount) = 0;
  virtual bool supportsFormat(DataType type, PluginFormat format) const = 0;
  virtual void configureWithFormat(Dims const* inputs, int32_t inputCount, Dims const* outputs, int32_t outputCount,
                                   DataType type, PluginFormat format, int32_t maxBatch) = 0;
  virtual int32_t initialize() = 0;
  virtual void terminate() = 0;
  virtual size_t getWorkspaceSize(int32_t maxBatch) const = 0;

  /// Override one of the two. The second is release 7's.
  virtual int32_t enqueue(int32_t batch, void const* const* inputs, void* const* outputs, void* workspace,
                          cudaStream_t stream) {
    return enqueue(batch, inputs, const_cast<void**>(outputs), workspace, stream);
  }
  virtual int32_t enqueue(int32_t batch, void const* const* inputs, void** outputs, void* workspace,
                          cudaStream_t stream) {
    return enqueue(batch, inputs, static_cast<void* const*>(outputs), workspace, stream);
  }

 private:
  PluginVersion bridgeVersion() const override { return PluginVersion::kV2; }
  Dims64 bridgeOutputDimensions(int32_t index, detail::PluginPorts const& ports) override {
    return getOutputDimensions(index, detail::dimsOf(ports).data(), ports.inputs);
  }
  bool bridgeSupports(int32_t /*position*/, detail::PluginPorts const& ports) override {
    return supportsFormat(ports.all[0].type, PluginFormat::kLINEAR);
  }
  void bridgeConfigure(detail::PluginPorts const& ports) override {
    std::vector<Dims> const dims = detail::dimsOf(ports);
    configureWithFormat(dims.data(), ports.inputs, dims.data() + ports.inputs, ports.outputs, ports.all[0].type,
                        PluginFormat::kLINEAR, ports.maxBatch);
  }
  size_t bridgeWorkspaceSize(detail::PluginPorts const& ports) const override {
    return getWorkspaceSize(ports.maxBatch);
  }
  int32_t bridgeEnqueue(detail::PluginPorts const& /*ports*/, detail::PluginLaunch const& launch) override {
    return enqueue(launch.batch, launch.inputs, launch.outputs, launch.workspace, launch.stream);
  }
};

class IPluginV2Ext : public IPluginV2 {
 public:
  IPluginV2Ext* clone() const override = 0;
  virtual DataType getOutputDataType(int32_t index, DataType const* inputs, int32_t inputCount) const = 0;
  /// Never asked: every input and output has the whole batch.
  virtual bool isOutputBroadcastAcrossBatch(int32_t, bool const*, int32_t) const { return false; }
  virtual bool canBroadcastInputAcrossBatch(int32_t) const { return false; }
  virtual void configurePlugin(Dims const* inputs, int32_t inputCount, Dims const* outputs, int32_t outputCount,
                               DataType const* inputTypes, DataType const* outputTypes, bool const* inputIsBroadcast,
                               bool const* outputIsBroadcast, PluginFormat format, int32_t maxBatch) = 0;
  /// All three are null.
  virtual void attachToContext(cudnnContext*, cublasContext*, IGpuAllocator*) {}
  virtual void detachFromContext() {}

 protected:
  void configureWithFormat(Dims const*, int32_t, Dims const*, int32_t, DataType, PluginFormat, int32_t) override {}

 private:
  PluginVersion bridgeVersion() const override { return PluginVersion::kV2_EXT; }
  void bridgeConfigure(detail::PluginPorts const& ports) override {
    std::vector<Dims> const dims = detail::dimsOf(ports);
    std::vector<DataType> types;
    for (detail::PluginPort const& port : ports) types.push_back(port.type);
    bool* const never = new bool[types.size()]();
    configurePlugin(dims.data(), ports.inputs, dims.data() + ports.inputs, ports.outputs, types.data(),
                    types.data() + ports.inputs, never, never, PluginFormat::kLINEAR, ports.maxBatch);
    delete[] never;
  }
};

namespace detail {

/// Fills in what the two interfaces below replace with calls that describe each tensor.
class DescribedPlugin : public IPluginV2Ext {
 protected:
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configurePlugin(Dims const*, int32_t, Dims const*, int32_t, DataType const*, DataType const*, bool const*,
                       bool const*, PluginFormat, int32_t) override {}
};

}  // namespace detail

class IPluginV2IOExt : public detail::DescribedPlugin {
 public:
  virtual void configurePlugin(PluginTensorDesc const* inputs, int32_t inputCount, PluginTensorDesc const* outputs,
                               int32_t outputCount) = 0;
  virtual bool supportsFormatCombination(int32_t position, PluginTensorDesc const* all, int32_t inputCount,
                                         int32_t outputCount) const = 0;

 protected:
  using DescribedPlugin::configurePlugin;

 private:
  PluginVersion bridgeVersion() const override { return PluginVersion::kV2_IOEXT; }
  bool bridgeSupports(int32_t position, detail::PluginPorts const& ports) override {
    return supportsFormatCombination(position, detail::describe(ports).data(), ports.inputs, ports.outputs);
  }
  void bridgeConfigure(detail::PluginPorts const& ports) override {
    std::vector<PluginTensorDesc> const all = detail::describe(ports);
    configurePlugin(all.data(), ports.inputs, all.data() + ports.inputs, ports.outputs);
  }
};

class IPluginV2DynamicExt : public detail::DescribedPlugin {
 public:
  IPluginV2DynamicExt* clone() const override = 0;
  virtual DimsExprs getOutputDimensions(int32_t index, DimsExprs const* inputs, int32_t inputCount,
                                        IExprBuilder& builder) = 0;
  virtual bool supportsFormatCombination(int32_t position, PluginTensorDesc const* all, int32_t inputCount,
                                         int32_t outputCount) = 0;
  /// Called before the first run and whenever the sizes change. The bounds are those sizes.
  virtual void configurePlugin(DynamicPluginTensorDesc const* inputs, int32_t inputCount,
                               DynamicPluginTensorDesc const* outputs, int32_t outputCount) = 0;
  virtual size_t getWorkspaceSize(PluginTensorDesc const* inputs, int32_t inputCount, PluginTensorDesc const* outputs,
                                  int32_t outputCount) const = 0;
  virtual int32_t enqueue(PluginTensorDesc const* inputDescs, PluginTensorDesc const* outputDescs,
                          void const* const* inputs, void* const* outputs, void* workspace, cudaStream_t stream) = 0;

 protected:
  using DescribedPlugin::configurePlugin;
  using IPluginV2::enqueue;
  Dims getOutputDimensions(int32_t, Dims const*, int32_t) override { return detail::claimed(Dims64{-1, {}}); }
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  int32_t enqueue(int32_t, void const* const*, void* const*, void*, cudaStream_t) override { return 1; }

 private:
  PluginVersion bridgeVersion() const override { return PluginVersion::kV2_DYNAMICEXT; }
  bool bridgeSupports(int32_t position, detail::PluginPorts const& ports) override {
    return supportsFormatCombination(position, detail::describe(ports).data(), ports.inputs, ports.outputs);
  }
  void bridgeConfigure(detail::PluginPorts const& ports) override {
    std::vector<DynamicPluginTensorDesc> all;
    for (PluginTensorDesc const& desc : detail::describe(ports)) all.push_back({desc, desc.dims, desc.dims, desc.dims});
    configurePlugin(all.data(), ports.inputs, all.data() + ports.inputs, ports.outputs);
  }
  size_t bridgeWorkspaceSize(detail::PluginPorts const& ports) const override {
    std::vector<PluginTensorDesc> const all = detail::describe(ports);
    return getWorkspaceSize(all.data(), ports.inputs, all.data() + ports.inputs, ports.outputs);
  }
  int32_t bridgeEnqueue(detail::PluginPorts const& ports, detail::PluginLaunch const& launch) override {
    std::vector<PluginTensorDesc> const all = detail::describe(ports);
    return enqueue(all.data(), all.data() + ports.inputs, launch.inputs, launch.outputs, launch.workspace,
                   launch.stream);
  }
};

class PluginField {
 public:
  PluginField(char const* fieldName = nullptr, void const* fieldData = nullptr,
              PluginFieldType fieldType = PluginFieldType::kUNKNOWN, int32_t fieldLength = 0) noexcept
      : name(fieldName), data(fieldData), type(fieldType), length(fieldLength) {}

  char const* name;
  void const* data;
  PluginFieldType type;
  int32_t length;
};

struct PluginFieldCollection {
  int32_t nbFields;
  PluginField const* fields;
};

class IPluginCreatorInterface : public IVersionedInterface {};

class IPluginCreator : public IPluginCreatorInterface {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN CREATOR_V1", 1, 0}; }
  virtual int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual void setPluginNamespace(char const* name) = 0;
  virtual char const* getPluginNamespace() const = 0;
  virtual PluginFieldCollection const* getFieldNames() = 0;
  virtual IPluginV2* createPlugin(char const* name, PluginFieldCollection const* fields) = 0;
  virtual IPluginV2* deserializePlugin(char const* name, void const* data, size_t size) = 0;
};

/// There is one in a process.
class IPluginRegistry : public INoCopy {
 public:
  using PluginLibraryHandle = void*;

  /// False if there is one of that name, version and namespace already.
  virtual bool registerCreator(IPluginCreatorInterface& creator, char const* space) noexcept = 0;
  virtual bool deregisterCreator(IPluginCreatorInterface const& creator) noexcept = 0;
  virtual IPluginCreatorInterface* getCreator(char const* name, char const* version,
                                              char const* space = "") noexcept = 0;
  virtual IPluginCreatorInterface* const* getAllCreators(int32_t* count) const noexcept = 0;
  IPluginCreatorInterface* const* getAllCreatorsRecursive(int32_t* count) const noexcept {
    return getAllCreators(count);
  }
  /// These two leave out the creators of V3 plugins.
  virtual IPluginCreator* getPluginCreator(char const* name, char const* version, char const* space = "") noexcept = 0;
  virtual IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept = 0;
  /// The library stays open. Its creators register themselves, or come from its `getCreators` or `getPluginCreators`.
  virtual PluginLibraryHandle loadLibrary(char const* path) noexcept = 0;
  void deregisterLibrary(PluginLibraryHandle) noexcept {}

  INGOT_SETTING(bool, ParentSearchEnabled, true)
  bool isParentSearchEnabled() const noexcept { return mParentSearchEnabled; }
  INGOT_SETTING(IErrorRecorder*, ErrorRecorder, nullptr)
};

}  // namespace nvinfer1

extern "C" TENSORRTAPI nvinfer1::IPluginRegistry* getPluginRegistry() noexcept;

namespace nvinfer1 {

template <typename Creator>
class PluginRegistrar {
 public:
  PluginRegistrar() { getPluginRegistry()->registerCreator(mCreator, ""); }

 private:
  Creator mCreator{};
};

}  // namespace nvinfer1

#define REGISTER_TENSORRT_PLUGIN(Creator) \
  static nvinfer1::PluginRegistrar<Creator> pluginRegistrar##Creator {}

#endif
