// Building engines.
#ifndef NV_INFER_H
#define NV_INFER_H

#include "ingot_tensorrt/network.h"

namespace nvinfer1 {

INGOT_ENUM(BuilderFlag, kFP16, kINT8, kDEBUG, kGPU_FALLBACK, kSTRICT_TYPES, kREFIT, kDISABLE_TIMING_CACHE, kTF32,
           kSPARSE_WEIGHTS, kSAFETY_SCOPE, kOBEY_PRECISION_CONSTRAINTS, kPREFER_PRECISION_CONSTRAINTS, kDIRECT_IO,
           kREJECT_EMPTY_ALGORITHMS, kENABLE_TACTIC_HEURISTIC, kVERSION_COMPATIBLE, kEXCLUDE_LEAN_RUNTIME, kFP8,
           kERROR_ON_TIMING_CACHE_MISS, kBF16, kDISABLE_COMPILATION_CACHE, kSTRIP_PLAN, kREFIT_IDENTICAL,
           kWEIGHT_STREAMING, kINT4, kREFIT_INDIVIDUAL, kSTRICT_NANS, kMONITOR_MEMORY, kFP4, kEDITABLE_TIMING_CACHE,
           kDISTRIBUTIVE_INDEPENDENCE, kWEIGHTLESS)
INGOT_ENUM(MemoryPoolType, kWORKSPACE, kDLA_MANAGED_SRAM, kDLA_LOCAL_DRAM, kDLA_GLOBAL_DRAM, kTACTIC_DRAM,
           kTACTIC_SHARED_MEMORY)
INGOT_ENUM(PreviewFeature, kFASTER_DYNAMIC_SHAPES_0805, kDISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805,
           kPROFILE_SHARING_0806, kALIASED_PLUGIN_IO_10_03, kRUNTIME_ACTIVATION_RESIZE_10_10,
           kMULTIDEVICE_RUNTIME_10_16)
INGOT_ENUM(QuantizationFlag, kCALIBRATE_BEFORE_FUSION)
INGOT_ENUM(CalibrationAlgoType, kLEGACY_CALIBRATION, kENTROPY_CALIBRATION, kENTROPY_CALIBRATION_2, kMINMAX_CALIBRATION)
INGOT_ENUM(RuntimePlatform, kSAME_AS_BUILD, kWINDOWS_AMD64)
INGOT_ENUM(TilingOptimizationLevel, kNONE, kFAST, kMODERATE, kFULL)
using BuilderFlags = uint32_t;
using QuantizationFlags = uint32_t;

class IInt8Calibrator {
 public:
  virtual ~IInt8Calibrator() = default;
  virtual CalibrationAlgoType getAlgorithm() = 0;
  /// It counts only if the network's batch is implicit.
  virtual int32_t getBatchSize() const = 0;
  /// Points each binding at the next batch of the input with that name, or returns false.
  virtual bool getBatch(void* bindings[], char const* names[], int32_t count) = 0;
  virtual void const* readCalibrationCache(size_t& size) = 0;
  virtual void writeCalibrationCache(void const* text, size_t size) = 0;
};

class IInt8EntropyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kENTROPY_CALIBRATION; }
};

class IInt8EntropyCalibrator2 : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kENTROPY_CALIBRATION_2; }
};

class IInt8MinMaxCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kMINMAX_CALIBRATION; }
};

/// Calibrates by Ingot's default percentile, and so its own four functions are never called.
class IInt8LegacyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kLEGACY_CALIBRATION; }
  virtual double getQuantile() const = 0;
  virtual double getRegressionCutoff() const = 0;
  virtual void const* readHistogramCache(size_t& size) = 0;
  virtual void writeHistogramCache(void const* data, size_t size) = 0;
};

/// It holds nothing, as Ingot keeps a cache of its own.
class ITimingCache : public detail::Owned {
 public:
  virtual IHostMemory* serialize() const noexcept = 0;
  bool combine(ITimingCache const&, bool) noexcept { return true; }
  bool reset() noexcept { return true; }
};

/// A phase is one of the stages of Ingot's build, and has no parent.
class IProgressMonitor {
 public:
  virtual ~IProgressMonitor() = default;
  virtual void phaseStart(char const* phase, char const* parent, int32_t steps) = 0;
  /// Returns false to cancel.
  virtual bool stepComplete(char const* phase, int32_t step) = 0;
  virtual void phaseFinish(char const* phase) = 0;
};

class IBuilderConfig : public detail::Owned {
 public:
  INGOT_SETTING(BuilderFlags, Flags, detail::bit(BuilderFlag::kTF32))
  void setFlag(BuilderFlag flag) noexcept { mFlags |= detail::bit(flag); }
  void clearFlag(BuilderFlag flag) noexcept { mFlags &= ~detail::bit(flag); }
  bool getFlag(BuilderFlag flag) const noexcept { return (mFlags & detail::bit(flag)) != 0; }

  virtual void reset() noexcept = 0;
  INGOT_SETTING(IProgressMonitor*, ProgressMonitor, nullptr)
  INGOT_SETTING(RuntimePlatform, RuntimePlatform, RuntimePlatform::kSAME_AS_BUILD)

  /// Returns its number, or -1.
  virtual int32_t addOptimizationProfile(IOptimizationProfile const* profile) noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual bool setCalibrationProfile(IOptimizationProfile const* profile) noexcept = 0;
  virtual IOptimizationProfile const* getCalibrationProfile() noexcept = 0;
  INGOT_SETTING(IInt8Calibrator*, Int8Calibrator, nullptr)

  // There is no DLA, so a build that asks for one needs BuilderFlag::kGPU_FALLBACK.
  INGOT_SETTING(DeviceType, DefaultDeviceType, DeviceType::kGPU)
  INGOT_SETTING(int32_t, DLACore, -1)
  INGOT_SETTING(EngineCapability, EngineCapability, EngineCapability::kSTANDARD)
  bool canRunOnDLA(ILayer const*) const noexcept { return false; }
  virtual void setDeviceType(ILayer const* layer, DeviceType type) noexcept = 0;
  virtual DeviceType getDeviceType(ILayer const* layer) const noexcept = 0;
  virtual bool isDeviceTypeSet(ILayer const* layer) const noexcept = 0;
  virtual void resetDeviceType(ILayer const* layer) noexcept = 0;

  // The rest only tune TensorRT, and have no effect.
  INGOT_SETTING(int32_t, MinTimingIterations, 1)
  INGOT_SETTING(int32_t, AvgTimingIterations, 1)
  INGOT_SETTING(int32_t, BuilderOptimizationLevel, 3)
  INGOT_SETTING(int32_t, MaxAuxStreams, -1)
  INGOT_SETTING(int32_t, MaxNbTactics, -1)
  INGOT_SETTING(cudaStream_t, ProfileStream, nullptr)
  INGOT_SETTING(TacticSources, TacticSources, 0)
  INGOT_SETTING(ProfilingVerbosity, ProfilingVerbosity, ProfilingVerbosity::kLAYER_NAMES_ONLY)
  INGOT_SETTING(HardwareCompatibilityLevel, HardwareCompatibilityLevel, HardwareCompatibilityLevel::kNONE)
  INGOT_SETTING(TilingOptimizationLevel, TilingOptimizationLevel, TilingOptimizationLevel::kNONE)
  INGOT_SETTING(QuantizationFlags, QuantizationFlags, 0)
  INGOT_SETTING(int64_t, L2LimitForTiling, -1)
  INGOT_SETTING(IAlgorithmSelector*, AlgorithmSelector, nullptr)
  INGOT_SETTING(size_t, MaxWorkspaceSize, 0)
  void setMemoryPoolLimit(MemoryPoolType pool, size_t size) noexcept {
    if (pool == MemoryPoolType::kWORKSPACE) setMaxWorkspaceSize(size);
  }
  size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept {
    return pool == MemoryPoolType::kWORKSPACE ? getMaxWorkspaceSize() : 0;
  }
  void setQuantizationFlag(QuantizationFlag flag) noexcept { mQuantizationFlags |= detail::bit(flag); }
  void clearQuantizationFlag(QuantizationFlag flag) noexcept { mQuantizationFlags &= ~detail::bit(flag); }
  bool getQuantizationFlag(QuantizationFlag flag) const noexcept {
    return (mQuantizationFlags & detail::bit(flag)) != 0;
  }
  void setPreviewFeature(PreviewFeature feature, bool on) noexcept {
    mPreviewFeatures = on ? mPreviewFeatures | detail::bit(feature) : mPreviewFeatures & ~detail::bit(feature);
  }
  bool getPreviewFeature(PreviewFeature feature) const noexcept {
    return (mPreviewFeatures & detail::bit(feature)) != 0;
  }
  void setPluginsToSerialize(char const* const*, int32_t) noexcept {}
  int32_t getNbPluginsToSerialize() const noexcept { return 0; }
  char const* getPluginToSerialize(int32_t) const noexcept { return nullptr; }
  virtual ITimingCache* createTimingCache(void const* data, size_t size) const noexcept = 0;
  virtual ITimingCache const* getTimingCache() const noexcept = 0;
  bool setTimingCache(ITimingCache const&, bool) noexcept { return true; }

 private:
  uint32_t mPreviewFeatures = 0;
};

class IBuilder : public detail::Fallible {
 public:
  /// Before release 10, the batch is implicit unless a flag says otherwise.
  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept = 0;
  virtual IBuilderConfig* createBuilderConfig() noexcept = 0;
  /// The builder owns it.
  virtual IOptimizationProfile* createOptimizationProfile() noexcept = 0;
  virtual ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;
  virtual bool buildSerializedNetworkToStream(INetworkDefinition& network, IBuilderConfig& config,
                                              IStreamWriter& writer) noexcept = 0;
  virtual bool isNetworkSupported(INetworkDefinition const& network, IBuilderConfig const& config) const noexcept = 0;
  virtual void reset() noexcept = 0;
  IPluginRegistry& getPluginRegistry() noexcept { return *::getPluginRegistry(); }
  INGOT_SETTING(int32_t, MaxBatchSize, 1)
  INGOT_SETTING(IGpuAllocator*, GpuAllocator, nullptr)

  bool platformHasFastFp16() const noexcept { return true; }
  bool platformHasFastInt8() const noexcept { return true; }
  bool platformHasTf32() const noexcept { return true; }
  int32_t getNbDLACores() const noexcept { return 0; }
  int32_t getMaxDLABatchSize() const noexcept { return 0; }

  // Release 7 could build without a configuration, from these.
  INetworkDefinition* createNetwork() noexcept { return createNetworkV2(0); }
  virtual ICudaEngine* buildCudaEngine(INetworkDefinition& network) noexcept = 0;
  INGOT_SETTING(bool, Fp16Mode, false)
  INGOT_SETTING(bool, Int8Mode, false)
  INGOT_SETTING(bool, StrictTypeConstraints, false)
  INGOT_SETTING(IInt8Calibrator*, Int8Calibrator, nullptr)
  INGOT_SETTING(DeviceType, DefaultDeviceType, DeviceType::kGPU)
  INGOT_SETTING(int32_t, DLACore, -1)
  INGOT_SETTING(bool, Refittable, false)
  void setHalf2Mode(bool on) noexcept { setFp16Mode(on); }
  bool getHalf2Mode() const noexcept { return getFp16Mode(); }
  bool canRunOnDLA(ILayer const*) const noexcept { return false; }
  void allowGPUFallback(bool allowed) noexcept { mFallsBack = allowed; }

  // These have no effect.
  INGOT_SETTING(size_t, MaxWorkspaceSize, 0)
  INGOT_SETTING(int32_t, MinFindIterations, 1)
  INGOT_SETTING(int32_t, AverageFindIterations, 1)
  INGOT_SETTING(int32_t, MaxThreads, 1)
  INGOT_SETTING(bool, DebugSync, false)

 protected:
  bool mFallsBack = false;
};

static inline IPluginRegistry* getBuilderPluginRegistry(EngineCapability) noexcept { return ::getPluginRegistry(); }

}  // namespace nvinfer1

extern "C" TENSORRTAPI void* createInferBuilder_INTERNAL(void* logger, int32_t version) noexcept;

namespace nvinfer1 {

static inline IBuilder* createInferBuilder(ILogger& logger) noexcept {
  return static_cast<IBuilder*>(createInferBuilder_INTERNAL(&logger, NV_TENSORRT_VERSION));
}

}  // namespace nvinfer1

#endif
