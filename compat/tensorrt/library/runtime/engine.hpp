#pragma once

#include "runtime/program.hpp"

namespace nvinfer1::library {

class Engine final : public Reporting<ICudaEngine> {
 public:
  Engine(const detail::Fallible& maker, Program program)
      : Engine(maker, std::make_shared<const Program>(std::move(program))) {}
  Engine(const detail::Fallible& maker, std::shared_ptr<const Program> program)
      : Reporting(maker), program_(std::move(program)) {}

  const char* getName() const noexcept override { return program_->note.name.c_str(); }
  IHostMemory* serializeWithConfig(const ISerializationConfig& config) const noexcept override;
  bool isRefittable() const noexcept override { return ingot_engine_weight_count(program_->engine.handle()) > 0; }
  IEngineInspector* createEngineInspector() const noexcept override;
  int64_t getEngineStat(EngineStat which) const noexcept override;
  int32_t getNbLayers() const noexcept override;
  int32_t getNbOptimizationProfiles() const noexcept override {
    return static_cast<int32_t>(program_->profile_count());
  }
  bool hasImplicitBatchDimension() const noexcept override { return program_->note.max_batch > 0; }
  int32_t getMaxBatchSize() const noexcept override {
    return std::max(static_cast<int32_t>(program_->note.max_batch), 1);
  }
  IExecutionContext* createExecutionContext(ExecutionContextAllocationStrategy) noexcept override;
  size_t getDeviceMemorySize() const noexcept override;

  int32_t getNbIOTensors() const noexcept override { return static_cast<int32_t>(program_->ports.size()); }
  const char* getIOTensorName(int32_t index) const noexcept override {
    return index < getNbIOTensors() ? getBindingName(index) : nullptr;
  }
  TensorIOMode getTensorIOMode(const char* name) const noexcept override;
  DataType getTensorDataType(const char* name) const noexcept override;
  int32_t getTensorBytesPerComponent(const char* name, int32_t profile) const noexcept override;
  TensorLocation getTensorLocation(const char* name) const noexcept override;
  bool isShapeInferenceIO(const char* name) const noexcept override;
  const int32_t* getProfileTensorValues(const char* name, int32_t profile,
                                        OptProfileSelector which) const noexcept override;
  const int64_t* getProfileTensorValuesV2(const char* name, int32_t profile,
                                          OptProfileSelector which) const noexcept override;
  const char* getAliasedInputTensor(const char* output) const noexcept override;
  int32_t getBindingIndex(const char* name) const noexcept override;
  const char* getBindingName(int32_t binding) const noexcept override {
    return has_index(program_->binding_names, binding) ? program_->binding_names[binding].c_str() : nullptr;
  }

  const std::shared_ptr<const Program>& program() const { return program_; }
  /// It expires with this object.
  std::weak_ptr<const Engine> watch() const { return self_; }

 private:
  /// Null unless it is an input that is a shape tensor.
  const Shape* profile_values(const char* name, int32_t profile, OptProfileSelector which) const;
  Dims shape(const char* name) const noexcept override;
  Dims profileShape(const char* name, int32_t profile, OptProfileSelector which) const noexcept override;

  std::shared_ptr<const Program> program_;
  std::shared_ptr<const Engine> self_{this, [](const Engine*) {}};
};

/// In context.cpp.
IExecutionContext* make_context(const Engine& engine);

}  // namespace nvinfer1::library
