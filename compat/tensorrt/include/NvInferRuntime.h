// Loading and running engines. Buffers are the GPU's if the machine has one, and otherwise the host's.
#ifndef NV_INFER_RUNTIME_H
#define NV_INFER_RUNTIME_H

#include "NvInferRuntimeCommon.h"

namespace nvinfer1 {

class ICudaEngine;
class IDebugListener;
class IPluginFactory;

INGOT_ENUM(OptProfileSelector, kMIN, kOPT, kMAX)
INGOT_ENUM(DeviceType, kGPU, kDLA)
INGOT_ENUM(WeightsRole, kKERNEL, kBIAS, kSHIFT, kSCALE, kCONSTANT, kANY)
INGOT_ENUM(TacticSource, kCUBLAS, kCUBLAS_LT, kCUDNN, kEDGE_MASK_CONVOLUTIONS, kJIT_CONVOLUTIONS)
INGOT_ENUM(TempfileControlFlag, kALLOW_IN_MEMORY_FILES, kALLOW_TEMPORARY_FILES)
INGOT_ENUM(LayerInformationFormat, kONELINE, kJSON)
INGOT_ENUM(HardwareCompatibilityLevel, kNONE, kAMPERE_PLUS, kSAME_COMPUTE_CAPABILITY)
INGOT_ENUM(ExecutionContextAllocationStrategy, kSTATIC, kON_PROFILE_CHANGE, kUSER_MANAGED)
INGOT_ENUM(SerializationFlag, kEXCLUDE_WEIGHTS, kEXCLUDE_LEAN_RUNTIME, kINCLUDE_REFIT)
INGOT_ENUM(EngineStat, kTOTAL_WEIGHTS_SIZE, kSTRIPPED_WEIGHTS_SIZE)
enum class ProfilingVerbosity : int32_t { kLAYER_NAMES_ONLY, kNONE, kDETAILED, kDEFAULT = 0, kVERBOSE = 2 };
enum class EngineCapability : int32_t { kSTANDARD, kSAFETY, kDLA_STANDALONE, kDEFAULT = 0, kSAFE_GPU, kSAFE_DLA };
using SerializationFlags = uint32_t;
using TacticSources = uint32_t;
using TempfileControlFlags = uint32_t;

/// Borrowed until the build ends. A count of 0 stands for none.
class Weights {
 public:
  DataType type;
  void const* values;
  int64_t count;
};

class IHostMemory : public detail::Owned {
 public:
  virtual void* data() const = 0;
  virtual size_t size() const = 0;
  virtual DataType type() const { return DataType::kINT8; }
};

class IProfiler {
 public:
  virtual ~IProfiler() = default;
  virtual void reportLayerTime(char const* name, float milliseconds) = 0;
};

class IStreamReader {
 public:
  virtual ~IStreamReader() = default;
  virtual int64_t read(void* destination, int64_t size) = 0;
};

INGOT_ENUM(SeekPosition, kSET, kCUR, kEND)

/// It is read once, from where it stands, into host memory.
class IStreamReaderV2 {
 public:
  virtual ~IStreamReaderV2() = default;
  virtual int64_t read(void* destination, int64_t size, cudaStream_t stream) = 0;
  virtual bool seek(int64_t offset, SeekPosition from) = 0;
};

class IStreamWriter {
 public:
  virtual ~IStreamWriter() = default;
  virtual int64_t write(void const* data, int64_t size) = 0;
};

/// Override `notifyShape` and one of the other two.
class IOutputAllocator {
 public:
  virtual ~IOutputAllocator() = default;
  virtual void* reallocateOutput(char const* /*name*/, void* /*memory*/, uint64_t /*size*/, uint64_t /*alignment*/) {
    return nullptr;
  }
  virtual void* reallocateOutputAsync(char const* name, void* memory, uint64_t size, uint64_t alignment, cudaStream_t) {
    return reallocateOutput(name, memory, size, alignment);
  }
  virtual void notifyShape(char const* name, Dims const& dims) = 0;
  virtual void bridgeShape(char const* name, Dims64 const& dims) { notifyShape(name, detail::claimed(dims)); }
};

class IOptimizationProfile : public INoCopy {
 public:
  virtual bool setDimensions(char const* input, OptProfileSelector which, Dims64 const& dims) noexcept = 0;
  Dims getDimensions(char const* input, OptProfileSelector which) const noexcept {
    return detail::claimed(dimensions(input, which));
  }
  virtual bool isValid() const noexcept = 0;
  /// An input that has these bounds on its elements is a shape tensor, and is read from the host's memory.
  virtual bool setShapeValues(char const* input, OptProfileSelector which, int32_t const* values,
                              int32_t count) noexcept = 0;
  virtual bool setShapeValuesV2(char const* input, OptProfileSelector which, int64_t const* values,
                                int32_t count) noexcept = 0;
  virtual int32_t getNbShapeValues(char const* input) const noexcept = 0;
  virtual int32_t const* getShapeValues(char const* input, OptProfileSelector which) const noexcept = 0;
  virtual int64_t const* getShapeValuesV2(char const* input, OptProfileSelector which) const noexcept = 0;
  INGOT_SETTING(float, ExtraMemoryTarget, 1)

 private:
  virtual Dims64 dimensions(char const* input, OptProfileSelector which) const noexcept = 0;
};

/// Whatever the strategy, a context allocates only what the memory that it is given cannot hold.
class IRuntimeConfig : public detail::Owned {
  INGOT_SETTING(ExecutionContextAllocationStrategy, ExecutionContextAllocationStrategy, )
};

class ISerializationConfig : public detail::Owned {
  INGOT_SETTING(SerializationFlags, Flags, 0)
  bool setFlag(SerializationFlag flag) noexcept { return setFlags(mFlags | detail::bit(flag)); }
  bool clearFlag(SerializationFlag flag) noexcept { return setFlags(mFlags & ~detail::bit(flag)); }
  bool getFlag(SerializationFlag flag) const noexcept { return (mFlags & detail::bit(flag)) != 0; }
};

class IExecutionContext : public detail::Fallible {
 public:
  virtual ICudaEngine const& getEngine() const noexcept = 0;
  virtual void setName(char const* name) noexcept = 0;
  virtual char const* getName() const noexcept = 0;
  virtual bool setOptimizationProfile(int32_t profile) noexcept = 0;
  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t) noexcept { return setOptimizationProfile(profile); }
  virtual int32_t getOptimizationProfile() const noexcept = 0;

  virtual bool setInputShape(char const* name, Dims64 const& dims) noexcept = 0;
  Dims getTensorShape(char const* name) const noexcept { return detail::claimed(shape(name)); }
  Dims getTensorStrides(char const* name) const noexcept { return detail::claimed(strides(name)); }
  /// For the input shapes now set. It is -1 until they all are.
  virtual int64_t getMaxOutputSize(char const* name) const noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  virtual bool allInputShapesSpecified() const noexcept = 0;
  /// Lists the inputs that still need a shape or sizes to hold, and returns how many there are.
  virtual int32_t inferShapes(int32_t room, char const** names) noexcept = 0;

  virtual bool setTensorAddress(char const* name, void* address) noexcept = 0;
  virtual void const* getTensorAddress(char const* name) const noexcept = 0;
  bool setInputTensorAddress(char const* name, void const* address) noexcept {
    return setTensorAddress(name, const_cast<void*>(address));
  }
  bool setOutputTensorAddress(char const* name, void* address) noexcept { return setTensorAddress(name, address); }
  void* getOutputTensorAddress(char const* name) const noexcept { return const_cast<void*>(getTensorAddress(name)); }
  virtual bool setOutputAllocator(char const* name, IOutputAllocator* allocator) noexcept = 0;
  virtual IOutputAllocator* getOutputAllocator(char const* name) const noexcept = 0;
  virtual bool enqueueV3(cudaStream_t stream) noexcept = 0;

  bool setBindingDimensions(int32_t binding, Dims64 const& dims) noexcept {
    return setInputShape(nameOf(binding), dims);
  }
  Dims getBindingDimensions(int32_t binding) const noexcept { return getTensorShape(nameOf(binding)); }
  Dims getStrides(int32_t binding) const noexcept { return getTensorStrides(nameOf(binding)); }
  virtual bool setInputShapeBinding(int32_t binding, int32_t const* values) noexcept = 0;
  virtual bool getShapeBinding(int32_t binding, int32_t* values) const noexcept = 0;
  /// `batch` counts only if the engine's batch is implicit.
  virtual bool enqueue(int32_t batch, void* const* bindings, cudaStream_t stream, cudaEvent_t* consumed) noexcept = 0;
  virtual bool execute(int32_t batch, void* const* bindings) noexcept = 0;
  bool enqueueV2(void* const* bindings, cudaStream_t stream, cudaEvent_t* consumed) noexcept {
    return enqueue(1, bindings, stream, consumed);
  }
  /// From release 10 on, it takes one address for each tensor, whatever the profile.
  virtual bool executeV2(void* const* bindings) noexcept = 0;

  /// Shapes that need more than this memory run in the context's own.
  virtual void setDeviceMemoryV2(void* memory, int64_t size) noexcept = 0;
  virtual void setDeviceMemory(void* memory) noexcept = 0;
  virtual size_t updateDeviceMemorySizeForShapes() noexcept = 0;

  virtual bool reportToProfiler() const noexcept = 0;
  INGOT_SETTING(IProfiler*, Profiler, nullptr)
  INGOT_SETTING(bool, EnqueueEmitsProfile, true)
  INGOT_SETTING(cudaEvent_t, InputConsumedEvent, nullptr)
  INGOT_SETTING(bool, DebugSync, false)

  // No tensor can be marked for debugging, so a listener is never called.
  INGOT_SETTING(IDebugListener*, DebugListener, nullptr)
  bool setTensorDebugState(char const*, bool) noexcept { return refuse("no tensor is marked for debugging"); }
  bool setAllTensorsDebugState(bool) noexcept { return true; }
  bool setUnfusedTensorsDebugState(bool on) noexcept { return !on || setTensorDebugState("", on); }
  bool getDebugState(char const*) const noexcept { return false; }
  bool getUnfusedTensorsDebugState() const noexcept { return false; }
  INGOT_SETTING(IRuntimeConfig*, RuntimeConfig, nullptr)

  // These have no effect.
  INGOT_SETTING(size_t, PersistentCacheLimit, 0)
  INGOT_SETTING(ProfilingVerbosity, NvtxVerbosity, ProfilingVerbosity::kNONE)
  INGOT_SETTING(IGpuAllocator*, TemporaryStorageAllocator, nullptr)
  void setAuxStreams(cudaStream_t*, int32_t) noexcept {}

 private:
  virtual char const* nameOf(int32_t binding) const noexcept = 0;
  virtual Dims64 shape(char const* name) const noexcept = 0;
  virtual Dims64 strides(char const* name) const noexcept = 0;
};

/// A layer here is one of Ingot's kernels.
class IEngineInspector : public detail::Fallible {
 public:
  virtual char const* getLayerInformation(int32_t layer, LayerInformationFormat format) const noexcept = 0;
  virtual char const* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
  INGOT_SETTING(IExecutionContext const*, ExecutionContext, nullptr)
};

class ICudaEngine : public detail::Fallible {
 public:
  virtual char const* getName() const noexcept = 0;
  IHostMemory* serialize() const noexcept { return serializeWithConfig(ISerializationConfig()); }
  ISerializationConfig* createSerializationConfig() noexcept { return new ISerializationConfig; }
  virtual IHostMemory* serializeWithConfig(ISerializationConfig const& config) const noexcept = 0;
  virtual bool isRefittable() const noexcept = 0;
  virtual int64_t getEngineStat(EngineStat which) const noexcept = 0;
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual bool hasImplicitBatchDimension() const noexcept = 0;
  virtual int32_t getMaxBatchSize() const noexcept = 0;

  virtual IExecutionContext* createExecutionContext(ExecutionContextAllocationStrategy = {}) noexcept = 0;
  IRuntimeConfig* createRuntimeConfig() noexcept { return new IRuntimeConfig; }
  IExecutionContext* createExecutionContext(IRuntimeConfig* config) noexcept {
    IExecutionContext* context = createExecutionContext();
    if (context) context->setRuntimeConfig(config);
    return context;
  }
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept { return createExecutionContext(); }
  virtual size_t getDeviceMemorySize() const noexcept = 0;
  int64_t getDeviceMemorySizeV2() const noexcept { return static_cast<int64_t>(getDeviceMemorySize()); }
  size_t getDeviceMemorySizeForProfile(int32_t) const noexcept { return getDeviceMemorySize(); }
  int64_t getDeviceMemorySizeForProfileV2(int32_t) const noexcept { return getDeviceMemorySizeV2(); }

  // Inputs come first, then outputs.
  virtual int32_t getNbIOTensors() const noexcept = 0;
  virtual char const* getIOTensorName(int32_t index) const noexcept = 0;
  virtual TensorIOMode getTensorIOMode(char const* name) const noexcept = 0;
  virtual DataType getTensorDataType(char const* name) const noexcept = 0;
  virtual int32_t getTensorBytesPerComponent(char const* name, int32_t profile = 0) const noexcept = 0;
  Dims getTensorShape(char const* name) const noexcept { return detail::claimed(shape(name)); }
  Dims getProfileShape(char const* name, int32_t profile, OptProfileSelector which) const noexcept {
    return detail::claimed(profileShape(name, profile, which));
  }
  virtual TensorLocation getTensorLocation(char const* name) const noexcept = 0;
  virtual bool isShapeInferenceIO(char const* name) const noexcept = 0;
  virtual int32_t const* getProfileTensorValues(char const* name, int32_t profile,
                                                OptProfileSelector which) const noexcept = 0;
  virtual int64_t const* getProfileTensorValuesV2(char const* name, int32_t profile,
                                                  OptProfileSelector which) const noexcept = 0;
  virtual char const* getAliasedInputTensor(char const* output) const noexcept = 0;

  // Bindings are the same tensors, once for each profile.
  int32_t getNbBindings() const noexcept { return getNbIOTensors() * getNbOptimizationProfiles(); }
  virtual int32_t getBindingIndex(char const* name) const noexcept = 0;
  virtual char const* getBindingName(int32_t binding) const noexcept = 0;
  bool bindingIsInput(int32_t binding) const noexcept {
    return getTensorIOMode(getBindingName(binding)) == TensorIOMode::kINPUT;
  }
  DataType getBindingDataType(int32_t binding) const noexcept { return getTensorDataType(getBindingName(binding)); }
  int32_t getBindingBytesPerComponent(int32_t binding) const noexcept {
    return getTensorBytesPerComponent(getBindingName(binding));
  }
  Dims getBindingDimensions(int32_t binding) const noexcept { return getTensorShape(getBindingName(binding)); }
  Dims getProfileDimensions(int32_t binding, int32_t profile, OptProfileSelector which) const noexcept {
    return getProfileShape(getBindingName(binding), profile, which);
  }
  int32_t const* getProfileShapeValues(int32_t profile, int32_t binding, OptProfileSelector which) const noexcept {
    return getProfileTensorValues(getBindingName(binding), profile, which);
  }
  TensorLocation getLocation(int32_t binding) const noexcept { return getTensorLocation(getBindingName(binding)); }
  bool isShapeBinding(int32_t binding) const noexcept { return isShapeInferenceIO(getBindingName(binding)); }
  bool isExecutionBinding(int32_t binding) const noexcept { return !isShapeBinding(binding); }

  // Every tensor is dense and row-major.
  TensorFormat getTensorFormat(char const*, int32_t = 0) const noexcept { return TensorFormat::kLINEAR; }
  char const* getTensorFormatDesc(char const*, int32_t = 0) const noexcept { return "Row major linear format"; }
  int32_t getTensorComponentsPerElement(char const*, int32_t = 0) const noexcept { return 1; }
  int32_t getTensorVectorizedDim(char const*, int32_t = 0) const noexcept { return -1; }
  TensorFormat getBindingFormat(int32_t) const noexcept { return TensorFormat::kLINEAR; }
  char const* getBindingFormatDesc(int32_t) const noexcept { return getTensorFormatDesc(""); }
  int32_t getBindingComponentsPerElement(int32_t) const noexcept { return 1; }
  int32_t getBindingVectorizedDim(int32_t) const noexcept { return -1; }

  // No weights are streamed.
  int64_t getStreamableWeightsSize() const noexcept { return 0; }
  int64_t getWeightStreamingAutomaticBudget() const noexcept { return 0; }
  int64_t getWeightStreamingBudgetV2() const noexcept { return 0; }
  int64_t getWeightStreamingScratchMemorySize() const noexcept { return 0; }
  int64_t getWeightStreamingBudget() const noexcept { return 0; }
  int64_t getMinimumWeightStreamingBudget() const noexcept { return 0; }
  bool setWeightStreamingBudget(int64_t bytes) noexcept { return setWeightStreamingBudgetV2(bytes); }
  bool setWeightStreamingBudgetV2(int64_t) noexcept { return refuse("Ingot does not stream weights"); }

  bool isDebugTensor(char const*) const noexcept { return false; }
  size_t getWorkspaceSize() const noexcept { return 0; }
  int32_t getNbAuxStreams() const noexcept { return 0; }
  TacticSources getTacticSources() const noexcept { return 0; }
  EngineCapability getEngineCapability() const noexcept { return EngineCapability::kSTANDARD; }
  ProfilingVerbosity getProfilingVerbosity() const noexcept { return ProfilingVerbosity::kDETAILED; }
  HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept { return {}; }

 private:
  virtual Dims64 shape(char const* name) const noexcept = 0;
  virtual Dims64 profileShape(char const* name, int32_t profile, OptProfileSelector which) const noexcept = 0;
};

class IRuntime : public detail::Fallible {
 public:
  virtual ICudaEngine* deserializeCudaEngine(void const* data, size_t size, IPluginFactory* = nullptr) noexcept = 0;
  virtual ICudaEngine* deserializeCudaEngine(IStreamReader& reader) noexcept = 0;
  virtual ICudaEngine* deserializeCudaEngine(IStreamReaderV2& reader) noexcept = 0;
  IPluginRegistry& getPluginRegistry() noexcept { return *::getPluginRegistry(); }
  int32_t getNbDLACores() const noexcept { return 0; }
  IRuntime* loadRuntime(char const*) noexcept {
    refuse("Ingot has no lean runtime: this one loads every engine");
    return nullptr;
  }
  INGOT_SETTING(int32_t, DLACore, -1)
  INGOT_SETTING(IGpuAllocator*, GpuAllocator, nullptr)

  // These have no effect.
  INGOT_SETTING(int32_t, MaxThreads, 1)
  INGOT_SETTING(bool, EngineHostCodeAllowed, false)
  INGOT_SETTING(TempfileControlFlags, TempfileControlFlags, 3)
  void setTemporaryDirectory(char const*) noexcept {}
  char const* getTemporaryDirectory() const noexcept { return nullptr; }
};

}  // namespace nvinfer1

extern "C" TENSORRTAPI void* createInferRuntime_INTERNAL(void* logger, int32_t version) noexcept;

namespace nvinfer1 {

static inline IRuntime* createInferRuntime(ILogger& logger) noexcept {
  return static_cast<IRuntime*>(createInferRuntime_INTERNAL(&logger, NV_TENSORRT_VERSION));
}

}  // namespace nvinfer1

#include "ingot_tensorrt/absent.h"
#include "ingot_tensorrt/refitter.h"

#endif
