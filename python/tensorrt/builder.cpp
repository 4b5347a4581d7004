#include "binding.hpp"

namespace nvinfer1::python {
namespace {

bool set_values(IOptimizationProfile& profile, const char* input, OptProfileSelector which,
                const std::vector<int64_t>& values) {
  return profile.setShapeValuesV2(input, which, values.data(), static_cast<int32_t>(values.size()));
}

std::vector<int64_t> values_of(IOptimizationProfile& profile, const char* input, OptProfileSelector which) {
  const int64_t* values = profile.getShapeValuesV2(input, which);
  return {values, values + (values ? profile.getNbShapeValues(input) : 0)};
}

void bind_config(nb::module_& module) {
  bind_enumeration<BuilderFlag>(module, "BuilderFlag");
  bind_enumeration<MemoryPoolType>(module, "MemoryPoolType");
  bind_enumeration<PreviewFeature>(module, "PreviewFeature");
  bind_enumeration<QuantizationFlag>(module, "QuantizationFlag");
  bind_enumeration<CalibrationAlgoType>(module, "CalibrationAlgoType");
  bind_enumeration<RuntimePlatform>(module, "RuntimePlatform");
  bind_enumeration<TilingOptimizationLevel>(module, "TilingOptimizationLevel");
  bind_enumeration<DeviceType>(module, "DeviceType");
  bind_enumeration<TacticSource>(module, "TacticSource");
  Class<IOptimizationProfile>(module, "IOptimizationProfile")
      .method("__bool__", &IOptimizationProfile::isValid)
      .property("extra_memory_target", INGOT_ACCESSORS(IOptimizationProfile, ExtraMemoryTarget))
      .method("_set_shape", &IOptimizationProfile::setDimensions, "input which shape")
      .method("_get_shape", &IOptimizationProfile::getDimensions, "input which")
      .method("_set_values", set_values, "input which values")
      .method("_get_values", values_of, "input which");
  Class<ITimingCache>(module, "ITimingCache")
      .method("serialize", &ITimingCache::serialize)
      .method("combine", &ITimingCache::combine, "input_cache ignore_mismatch")
      .method("reset", &ITimingCache::reset);
  Class<IBuilderConfig>(module, "IBuilderConfig")
      .property("flags", INGOT_ACCESSORS(IBuilderConfig, Flags))
      .method("set_flag", &IBuilderConfig::setFlag, "flag")
      .method("clear_flag", &IBuilderConfig::clearFlag, "flag")
      .method("get_flag", &IBuilderConfig::getFlag, "flag")
      .method("reset", &IBuilderConfig::reset)
      .property("num_optimization_profiles", &IBuilderConfig::getNbOptimizationProfiles)
      .method("add_optimization_profile", &IBuilderConfig::addOptimizationProfile, "profile")
      .method("set_calibration_profile", &IBuilderConfig::setCalibrationProfile, "profile")
      .method("get_calibration_profile", &IBuilderConfig::getCalibrationProfile)
      .property("int8_calibrator", INGOT_ACCESSORS(IBuilderConfig, Int8Calibrator))
      .property("progress_monitor", INGOT_ACCESSORS(IBuilderConfig, ProgressMonitor))
      .property("runtime_platform", INGOT_ACCESSORS(IBuilderConfig, RuntimePlatform))
      .property("engine_capability", INGOT_ACCESSORS(IBuilderConfig, EngineCapability))
      .property("default_device_type", INGOT_ACCESSORS(IBuilderConfig, DefaultDeviceType))
      .property("DLA_core", INGOT_ACCESSORS(IBuilderConfig, DLACore))
      .method("set_device_type", &IBuilderConfig::setDeviceType, "layer device_type")
      .method("get_device_type", &IBuilderConfig::getDeviceType, "layer")
      .method("is_device_type_set", &IBuilderConfig::isDeviceTypeSet, "layer")
      .method("reset_device_type", &IBuilderConfig::resetDeviceType, "layer")
      .method("can_run_on_DLA", &IBuilderConfig::canRunOnDLA, "layer")
      .property("min_timing_iterations", INGOT_ACCESSORS(IBuilderConfig, MinTimingIterations))
      .property("avg_timing_iterations", INGOT_ACCESSORS(IBuilderConfig, AvgTimingIterations))
      .property("builder_optimization_level", INGOT_ACCESSORS(IBuilderConfig, BuilderOptimizationLevel))
      .property("max_aux_streams", INGOT_ACCESSORS(IBuilderConfig, MaxAuxStreams))
      .property("max_num_tactics", INGOT_ACCESSORS(IBuilderConfig, MaxNbTactics))
      .property("profile_stream", INGOT_ACCESSORS(IBuilderConfig, ProfileStream))
      .property("profiling_verbosity", INGOT_ACCESSORS(IBuilderConfig, ProfilingVerbosity))
      .property("hardware_compatibility_level", INGOT_ACCESSORS(IBuilderConfig, HardwareCompatibilityLevel))
      .property("tiling_optimization_level", INGOT_ACCESSORS(IBuilderConfig, TilingOptimizationLevel))
      .property("l2_limit_for_tiling", INGOT_ACCESSORS(IBuilderConfig, L2LimitForTiling))
      .property("max_workspace_size", INGOT_ACCESSORS(IBuilderConfig, MaxWorkspaceSize))
      .method("set_memory_pool_limit", &IBuilderConfig::setMemoryPoolLimit, "pool pool_size")
      .method("get_memory_pool_limit", &IBuilderConfig::getMemoryPoolLimit, "pool")
      .property("quantization_flags", INGOT_ACCESSORS(IBuilderConfig, QuantizationFlags))
      .method("set_quantization_flag", &IBuilderConfig::setQuantizationFlag, "flag")
      .method("clear_quantization_flag", &IBuilderConfig::clearQuantizationFlag, "flag")
      .method("get_quantization_flag", &IBuilderConfig::getQuantizationFlag, "flag")
      .method("set_tactic_sources", &IBuilderConfig::setTacticSources, "tactic_sources")
      .method("get_tactic_sources", &IBuilderConfig::getTacticSources)
      .method("set_preview_feature", &IBuilderConfig::setPreviewFeature, "feature enable")
      .method("get_preview_feature", &IBuilderConfig::getPreviewFeature, "feature")
      .method(
          "create_timing_cache",
          +[](IBuilderConfig& self, Bytes cache) { return self.createTimingCache(cache.data, cache.size); },
          "serialized_timing_cache")
      .method("set_timing_cache", &IBuilderConfig::setTimingCache, "cache ignore_mismatch")
      .method("get_timing_cache", &IBuilderConfig::getTimingCache);
}

}  // namespace

void bind_builder(nb::module_& module) {
  bind_config(module);
  Class<IBuilder>(module, "Builder")
      .property("logger", &IBuilder::getLogger)
      .property("error_recorder", INGOT_ACCESSORS(IBuilder, ErrorRecorder))
      .property("gpu_allocator", INGOT_ACCESSORS(IBuilder, GpuAllocator))
      .property("max_threads", INGOT_ACCESSORS(IBuilder, MaxThreads))
      .method("reset", &IBuilder::reset)
      .method("create_network", &IBuilder::createNetworkV2, "flags=0")
      .method("create_builder_config", &IBuilder::createBuilderConfig)
      .method("create_optimization_profile", &IBuilder::createOptimizationProfile)
      .blocking("build_serialized_network", &IBuilder::buildSerializedNetwork, "network config")
      .blocking("build_engine_with_config", &IBuilder::buildEngineWithConfig, "network config")
      .blocking("_build_cuda_engine", &IBuilder::buildCudaEngine, "network")
      .blocking("is_network_supported", &IBuilder::isNetworkSupported, "network config")
      .property("platform_has_tf32", &IBuilder::platformHasTf32)
      .property("platform_has_fast_fp16", &IBuilder::platformHasFastFp16)
      .property("platform_has_fast_int8", &IBuilder::platformHasFastInt8)
      .property("num_DLA_cores", &IBuilder::getNbDLACores)
      .property("max_DLA_batch_size", &IBuilder::getMaxDLABatchSize)
      .property("max_batch_size", INGOT_ACCESSORS(IBuilder, MaxBatchSize))
      .property("max_workspace_size", INGOT_ACCESSORS(IBuilder, MaxWorkspaceSize))
      .property("fp16_mode", INGOT_ACCESSORS(IBuilder, Fp16Mode))
      .property("int8_mode", INGOT_ACCESSORS(IBuilder, Int8Mode))
      .property("int8_calibrator", INGOT_ACCESSORS(IBuilder, Int8Calibrator))
      .property("strict_type_constraints", INGOT_ACCESSORS(IBuilder, StrictTypeConstraints))
      .property("refittable", INGOT_ACCESSORS(IBuilder, Refittable))
      .property("debug_sync", INGOT_ACCESSORS(IBuilder, DebugSync))
      .property("min_find_iterations", INGOT_ACCESSORS(IBuilder, MinFindIterations))
      .property("average_find_iterations", INGOT_ACCESSORS(IBuilder, AverageFindIterations));
  module.def("_create_builder", [](nb::handle logger, int32_t version) {
    Call call = {logger, "Builder"};
    return to_python(
        static_cast<IBuilder*>(createInferBuilder_INTERNAL(&from_python<ILogger&>(logger, call), version)));
  });
}

}  // namespace nvinfer1::python
