#include <numeric>

#include "binding.hpp"

namespace nvinfer1::python {
namespace {

using Addresses = std::vector<void*>;

std::vector<const char*> infer_shapes(IExecutionContext& context) {
  std::vector<const char*> names(context.getEngine().getNbIOTensors());
  const int32_t count = context.inferShapes(static_cast<int32_t>(names.size()), names.data());
  if (count < 0) throw std::runtime_error("the shapes do not fit the network: see the log");
  names.resize(count);
  return names;
}

size_t element_count(const Dims& dims) {
  return dims.nbDims < 0 ? 0 : std::accumulate(dims.d, dims.d + dims.nbDims, size_t{1}, std::multiplies());
}

std::vector<int32_t> shape_binding(IExecutionContext& context, int32_t binding) {
  std::vector<int32_t> values(
      context.getEngine().isShapeBinding(binding) ? element_count(context.getBindingDimensions(binding)) : 0);
  if (!context.getShapeBinding(binding, values.data()))
    throw std::runtime_error("the shape tensor has no values: see the log");
  return values;
}

bool set_shape_binding(IExecutionContext& context, int32_t binding, const std::vector<int32_t>& values) {
  const bool fits = !context.getEngine().isShapeBinding(binding) ||
                    values.size() == element_count(context.getBindingDimensions(binding));
  if (!fits) throw nb::value_error("the shape tensor has another number of values");
  return context.setInputShapeBinding(binding, values.data());
}

std::vector<int64_t> profile_values(ICudaEngine& engine, const char* name, int32_t profile, OptProfileSelector which) {
  const int64_t* values = engine.getProfileTensorValuesV2(name, profile, which);
  return {values, values + (values ? element_count(engine.getTensorShape(name)) : 0)};
}

void bind_context(nb::module_& module) {
  using Context = IExecutionContext;
  Class<Context>(module, "IExecutionContext")
      .property("name", INGOT_ACCESSORS(Context, Name))
      .property("error_recorder", INGOT_ACCESSORS(Context, ErrorRecorder))
      .property("active_optimization_profile", INGOT_ACCESSORS(Context, OptimizationProfile))
      .method("set_optimization_profile_async", &Context::setOptimizationProfileAsync, "profile_index stream_handle")
      .method("set_input_shape", &Context::setInputShape, "name shape")
      .method("get_tensor_shape", &Context::getTensorShape, "name")
      .method("get_tensor_strides", &Context::getTensorStrides, "name")
      .method("get_max_output_size", &Context::getMaxOutputSize, "name")
      .property("all_binding_shapes_specified", &Context::allInputDimensionsSpecified)
      .property("all_shape_inputs_specified", &Context::allInputShapesSpecified)
      .method("infer_shapes", infer_shapes)
      .method("get_shape", shape_binding, "binding")
      .method("set_shape_input", set_shape_binding, "binding shape")
      .method("set_tensor_address", &Context::setTensorAddress, "name memory")
      .method("get_tensor_address", &Context::getTensorAddress, "name")
      .method("set_output_allocator", &Context::setOutputAllocator, "name output_allocator")
      .method("get_output_allocator", &Context::getOutputAllocator, "name")
      .method("set_input_consumed_event", &Context::setInputConsumedEvent, "event")
      .method("get_input_consumed_event", &Context::getInputConsumedEvent)
      .blocking("execute_async_v3", &Context::enqueueV3, "stream_handle")
      .blocking(
          "_execute_v2", +[](Context& self, const Addresses& bindings) { return self.executeV2(bindings.data()); },
          "bindings")
      .blocking(
          "_execute",
          +[](Context& self, int32_t batch, const Addresses& bindings) { return self.execute(batch, bindings.data()); },
          "batch bindings")
      .blocking(
          "_enqueue",
          +[](Context& self, int32_t batch, const Addresses& bindings, cudaStream_t stream, cudaEvent_t consumed) {
            return self.enqueue(batch, bindings.data(), stream, &consumed);
          },
          "batch bindings stream consumed")
      .method("_set_device_memory", &Context::setDeviceMemory, "memory")
      .method("set_device_memory", &Context::setDeviceMemoryV2, "memory size")
      .method("update_device_memory_size_for_shapes", &Context::updateDeviceMemorySizeForShapes)
      .property("temporary_allocator", INGOT_ACCESSORS(Context, TemporaryStorageAllocator))
      .property("profiler", INGOT_ACCESSORS(Context, Profiler))
      .property("enqueue_emits_profile", INGOT_ACCESSORS(Context, EnqueueEmitsProfile))
      .blocking("report_to_profiler", &Context::reportToProfiler)
      .property("debug_sync", INGOT_ACCESSORS(Context, DebugSync))
      .method("set_tensor_debug_state", &Context::setTensorDebugState, "name flag")
      .method("set_all_tensors_debug_state", &Context::setAllTensorsDebugState, "flag")
      .property("unfused_tensors_debug_state", INGOT_ACCESSORS(Context, UnfusedTensorsDebugState))
      .method("get_debug_state", &Context::getDebugState, "name")
      .property("persistent_cache_limit", INGOT_ACCESSORS(Context, PersistentCacheLimit))
      .property("nvtx_verbosity", INGOT_ACCESSORS(Context, NvtxVerbosity));
}

void bind_engine(nb::module_& module) {
  Class<IRuntimeConfig>(module, "IRuntimeConfig")
      .method("set_execution_context_allocation_strategy", &IRuntimeConfig::setExecutionContextAllocationStrategy,
              "strategy=STATIC")
      .method("get_execution_context_allocation_strategy", &IRuntimeConfig::getExecutionContextAllocationStrategy);
  Class<ISerializationConfig>(module, "ISerializationConfig")
      .property("flags", INGOT_ACCESSORS(ISerializationConfig, Flags))
      .method("set_flag", &ISerializationConfig::setFlag, "flag")
      .method("clear_flag", &ISerializationConfig::clearFlag, "flag")
      .method("get_flag", &ISerializationConfig::getFlag, "flag");
  Class<IEngineInspector>(module, "EngineInspector")
      .property("execution_context", INGOT_ACCESSORS(IEngineInspector, ExecutionContext))
      .property("error_recorder", INGOT_ACCESSORS(IEngineInspector, ErrorRecorder))
      .method("get_layer_information", &IEngineInspector::getLayerInformation, "layer_index format")
      .method("get_engine_information", &IEngineInspector::getEngineInformation, "format");
  Class<ICudaEngine>(module, "ICudaEngine")
      .property("name", &ICudaEngine::getName)
      .property("error_recorder", INGOT_ACCESSORS(ICudaEngine, ErrorRecorder))
      .property("num_layers", &ICudaEngine::getNbLayers)
      .property("num_optimization_profiles", &ICudaEngine::getNbOptimizationProfiles)
      .property("has_implicit_batch_dimension", &ICudaEngine::hasImplicitBatchDimension)
      .property("max_batch_size", &ICudaEngine::getMaxBatchSize)
      .blocking("serialize", &ICudaEngine::serialize)
      .method("create_serialization_config", &ICudaEngine::createSerializationConfig)
      .blocking("serialize_with_config", &ICudaEngine::serializeWithConfig, "config")
      .method("create_engine_inspector", &ICudaEngine::createEngineInspector)
      .method("create_runtime_config", &ICudaEngine::createRuntimeConfig)
      .method("create_execution_context_without_device_memory", &ICudaEngine::createExecutionContextWithoutDeviceMemory)
      .property("device_memory_size", &ICudaEngine::getDeviceMemorySize)
      .property("device_memory_size_v2", &ICudaEngine::getDeviceMemorySizeV2)
      .method("get_device_memory_size_for_profile", &ICudaEngine::getDeviceMemorySizeForProfile, "profile_index")
      .method("get_device_memory_size_for_profile_v2", &ICudaEngine::getDeviceMemorySizeForProfileV2, "profile_index")
      .method("get_engine_stat", &ICudaEngine::getEngineStat, "stat")
      .property("num_io_tensors", &ICudaEngine::getNbIOTensors)
      .method("get_tensor_name", &ICudaEngine::getIOTensorName, "index")
      .method("get_tensor_mode", &ICudaEngine::getTensorIOMode, "name")
      .method("get_tensor_shape", &ICudaEngine::getTensorShape, "name")
      .method("_get_tensor_dtype", &ICudaEngine::getTensorDataType, "name")
      .method("get_tensor_location", &ICudaEngine::getTensorLocation, "name")
      .method("is_shape_inference_io", &ICudaEngine::isShapeInferenceIO, "name")
      .method("get_aliased_input_tensor", &ICudaEngine::getAliasedInputTensor, "name")
      .method("get_tensor_format", &ICudaEngine::getTensorFormat, "name profile_index=0")
      .method("get_tensor_format_desc", &ICudaEngine::getTensorFormatDesc, "name profile_index=0")
      .method("get_tensor_bytes_per_component", &ICudaEngine::getTensorBytesPerComponent, "name profile_index=0")
      .method("get_tensor_components_per_element", &ICudaEngine::getTensorComponentsPerElement, "name profile_index=0")
      .method("get_tensor_vectorized_dim", &ICudaEngine::getTensorVectorizedDim, "name profile_index=0")
      .method("_profile_shape", &ICudaEngine::getProfileShape, "name profile which")
      .method("_profile_values", profile_values, "name profile which")
      .property("num_bindings", &ICudaEngine::getNbBindings)
      .method("get_binding_name", &ICudaEngine::getBindingName, "index")
      .method("get_binding_index", &ICudaEngine::getBindingIndex, "name")
      .property("refittable", &ICudaEngine::isRefittable)
      .method("is_debug_tensor", &ICudaEngine::isDebugTensor, "name")
      .property("engine_capability", &ICudaEngine::getEngineCapability)
      .property("tactic_sources", &ICudaEngine::getTacticSources)
      .property("profiling_verbosity", &ICudaEngine::getProfilingVerbosity)
      .property("hardware_compatibility_level", &ICudaEngine::getHardwareCompatibilityLevel)
      .property("num_aux_streams", &ICudaEngine::getNbAuxStreams)
      .property("streamable_weights_size", &ICudaEngine::getStreamableWeightsSize)
      .property("minimum_weight_streaming_budget", &ICudaEngine::getMinimumWeightStreamingBudget)
      .property("weight_streaming_budget", INGOT_ACCESSORS(ICudaEngine, WeightStreamingBudget))
      .property("weight_streaming_budget_v2", INGOT_ACCESSORS(ICudaEngine, WeightStreamingBudgetV2))
      .property("weight_streaming_scratch_memory_size", &ICudaEngine::getWeightStreamingScratchMemorySize)
      .method("get_weight_streaming_automatic_budget", &ICudaEngine::getWeightStreamingAutomaticBudget);
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_enumeration<DataType>(module, "DataType");
  bind_enumeration<TensorIOMode>(module, "TensorIOMode");
  bind_enumeration<TensorLocation>(module, "TensorLocation");
  bind_enumeration<AllocatorFlag>(module, "AllocatorFlag");
  bind_enumeration<OptProfileSelector>(module, "OptProfileSelector");
  bind_enumeration<WeightsRole>(module, "WeightsRole");
  bind_enumeration<TempfileControlFlag>(module, "TempfileControlFlag");
  bind_enumeration<LayerInformationFormat>(module, "LayerInformationFormat");
  bind_enumeration<HardwareCompatibilityLevel>(module, "HardwareCompatibilityLevel");
  bind_enumeration<ExecutionContextAllocationStrategy>(module, "ExecutionContextAllocationStrategy");
  bind_enumeration<SerializationFlag>(module, "SerializationFlag");
  bind_enumeration<EngineStat>(module, "EngineStat");
  bind_enumeration<SeekPosition>(module, "SeekPosition");
  bind_enumeration<ErrorCode>(module, "ErrorCodeTRT");
  python_class<ILogger::Severity> = nb::object(helper("ILogger").attr("Severity")).release();
  bind_enumeration<TensorFormat>(
      module, "TensorFormat",
      "kLINEAR, kCHW2, kHWC8, kCHW4, kCHW16, kCHW32, kDHWC8, kCDHW32, kHWC, kDLA_LINEAR, kDLA_HWC4, kHWC16, kDHWC");
  bind_enumeration<ProfilingVerbosity>(module, "ProfilingVerbosity",
                                       "kLAYER_NAMES_ONLY, kNONE, kDETAILED, kDEFAULT = 0, kVERBOSE = 2");
  bind_enumeration<EngineCapability>(module, "EngineCapability",
                                     "kSTANDARD, kSAFETY, kDLA_STANDALONE, kDEFAULT = 0, kSAFE_GPU, kSAFE_DLA");
  bind_context(module);
  bind_engine(module);
  Class<IRuntime>(module, "Runtime")
      .blocking(
          "_deserialize",
          +[](IRuntime& self, Bytes engine) { return self.deserializeCudaEngine(engine.data, engine.size); }, "engine")
      .property("logger", &IRuntime::getLogger)
      .property("error_recorder", INGOT_ACCESSORS(IRuntime, ErrorRecorder))
      .property("gpu_allocator", INGOT_ACCESSORS(IRuntime, GpuAllocator))
      .property("DLA_core", INGOT_ACCESSORS(IRuntime, DLACore))
      .property("num_DLA_cores", &IRuntime::getNbDLACores)
      .property("max_threads", INGOT_ACCESSORS(IRuntime, MaxThreads))
      .property("temporary_directory", INGOT_ACCESSORS(IRuntime, TemporaryDirectory))
      .property("tempfile_control_flags", INGOT_ACCESSORS(IRuntime, TempfileControlFlags))
      .property("engine_host_code_allowed", INGOT_ACCESSORS(IRuntime, EngineHostCodeAllowed))
      .method("load_runtime", &IRuntime::loadRuntime, "path");
  module.def("_create_runtime", [](nb::handle logger, int32_t version) {
    Call call = {logger, "Runtime"};
    return to_python(
        static_cast<IRuntime*>(createInferRuntime_INTERNAL(&from_python<ILogger&>(logger, call), version)));
  });
}

}  // namespace nvinfer1::python
