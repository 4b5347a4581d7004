#pragma once

#include "runtime/engine.hpp"

namespace nvinfer1::library {

class Refitter final : public Reporting<IRefitter> {
 public:
  Refitter(const Engine& engine, ILogger* logger);

  int32_t getAll(int32_t room, const char** layers, WeightsRole* roles) noexcept override {
    return list_uses(false, room, layers, roles);
  }
  int32_t getMissing(int32_t room, const char** layers, WeightsRole* roles) noexcept override {
    return list_uses(true, room, layers, roles);
  }
  int32_t getAllWeights(int32_t room, const char** names) noexcept override { return list_names(false, room, names); }
  int32_t getMissingWeights(int32_t room, const char** names) noexcept override {
    return list_names(true, room, names);
  }

  bool setWeights(const char* layer, WeightsRole role, Weights weights) noexcept override;
  bool setNamedWeights(const char* name, Weights weights, TensorLocation location) noexcept override;
  bool unsetNamedWeights(const char* name) noexcept override { return given_.erase(or_empty(name)) > 0; }
  Weights getNamedWeights(const char* name) const noexcept override { return given_as(name).weights; }
  TensorLocation getWeightsLocation(const char* name) const noexcept override { return given_as(name).location; }
  Weights getWeightsPrototype(const char* name) const noexcept override;
  bool refitCudaEngineAsync(cudaStream_t stream) noexcept override;

  /// Sets the weights that an ONNX model has. `initializers` replace the elements of those with their names.
  void set_from_model(const std::string& bytes, const std::string& folder,
                      const std::map<std::string, std::string>& initializers);

 private:
  struct Given {
    Weights weights = {};
    TensorLocation location = TensorLocation::kHOST;
    /// It holds those that came from a model.
    ingot::Tensor owner;
  };

  const Value& port(const std::string& name) const;
  /// Reports it if there are none.
  Given given_as(const char* name) const noexcept;
  bool is_missing(const std::string& name) const { return !given_.contains(name) && !program_->engine.weight(name); }
  int32_t list_uses(bool only_missing, int32_t room, const char** layers, WeightsRole* roles) const noexcept;
  int32_t list_names(bool only_missing, int32_t room, const char** names) const noexcept;

  std::shared_ptr<const Program> program_;
  /// Both are by name.
  std::map<std::string, Value> ports_;
  std::map<std::string, Given> given_;
};

}  // namespace nvinfer1::library
