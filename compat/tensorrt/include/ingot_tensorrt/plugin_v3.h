// Plugins of the V3 family. Their sizes are 64 bits wide, so releases 7 and 8 lack them.
#ifndef INGOT_TENSORRT_PLUGIN_V3_H
#define INGOT_TENSORRT_PLUGIN_V3_H

#include "../NvInferRuntimePlugin.h"

#if NV_TENSORRT_MAJOR >= 10
namespace nvinfer1 {

INGOT_ENUM(PluginCapabilityType, kCORE, kBUILD, kRUNTIME)
INGOT_ENUM(TensorRTPhase, kBUILD, kRUNTIME)

class IPluginCapability : public IVersionedInterface {};

class IPluginV3 : public IVersionedInterface {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN", 1, 0}; }
  /// Ingot needs all three in both phases.
  virtual IPluginCapability* getCapabilityInterface(PluginCapabilityType type) = 0;
  virtual IPluginV3* clone() = 0;
};

class IPluginV3OneCore : public IPluginCapability {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN_V3ONE_CORE", 1, 0}; }
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual char const* getPluginNamespace() const = 0;
};

class IPluginV3OneBuild : public IPluginCapability {
 public:
  static constexpr int32_t kDEFAULT_FORMAT_COMBINATION_LIMIT = 100;

  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN_V3ONE_BUILD", 1, 0}; }
  virtual int32_t getNbOutputs() const = 0;
  virtual int32_t getOutputDataTypes(DataType* outputs, int32_t outputCount, DataType const* inputs,
                                     int32_t inputCount) const = 0;
  virtual int32_t getOutputShapes(DimsExprs const* inputs, int32_t inputCount, DimsExprs const* shapeInputs,
                                  int32_t shapeCount, DimsExprs* outputs, int32_t outputCount,
                                  IExprBuilder& builder) = 0;
  virtual bool supportsFormatCombination(int32_t position, DynamicPluginTensorDesc const* all, int32_t inputCount,
                                         int32_t outputCount) = 0;
  virtual int32_t configurePlugin(DynamicPluginTensorDesc const* inputs, int32_t inputCount,
                                  DynamicPluginTensorDesc const* outputs, int32_t outputCount) = 0;
  virtual size_t getWorkspaceSize(DynamicPluginTensorDesc const*, int32_t, DynamicPluginTensorDesc const*,
                                  int32_t) const {
    return 0;
  }

  /// Tactics are not timed: the first is used.
  virtual int32_t getNbTactics() { return 0; }
  virtual int32_t getValidTactics(int32_t* /*tactics*/, int32_t /*count*/) { return 0; }

  // These are never called.
  virtual char const* getTimingCacheID() { return nullptr; }
  virtual char const* getMetadataString() { return nullptr; }
  virtual int32_t getFormatCombinationLimit() { return kDEFAULT_FORMAT_COMBINATION_LIMIT; }
};

/// Both are null.
class IPluginResourceContext {
 public:
  IGpuAllocator* getGpuAllocator() const noexcept { return nullptr; }
  IErrorRecorder* getErrorRecorder() const noexcept { return nullptr; }
};

class IPluginV3OneRuntime : public IPluginCapability {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN_V3ONE_RUNTIME", 1, 0}; }
  virtual PluginFieldCollection const* getFieldsToSerialize() = 0;
  /// Gives the copy that one context runs.
  virtual IPluginV3* attachToContext(IPluginResourceContext* context) = 0;
  virtual int32_t setTactic(int32_t /*tactic*/) { return 0; }
  virtual int32_t onShapeChange(PluginTensorDesc const* inputs, int32_t inputCount, PluginTensorDesc const* outputs,
                                int32_t outputCount) = 0;
  virtual int32_t enqueue(PluginTensorDesc const* inputDescs, PluginTensorDesc const* outputDescs,
                          void const* const* inputs, void* const* outputs, void* workspace, cudaStream_t stream) = 0;
};

class IPluginCreatorV3One : public IPluginCreatorInterface {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN CREATOR_V3ONE", 1, 0}; }
  virtual char const* getPluginName() const = 0;
  virtual char const* getPluginVersion() const = 0;
  virtual char const* getPluginNamespace() const = 0;
  virtual PluginFieldCollection const* getFieldNames() = 0;
  virtual IPluginV3* createPlugin(char const* name, PluginFieldCollection const* fields, TensorRTPhase phase) = 0;
};

}  // namespace nvinfer1
#endif

#endif
