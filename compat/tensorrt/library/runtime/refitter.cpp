#include "runtime/refitter.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

/// TensorRT has no doubles.
DataType type_of_weights(ingot::DataType type) {
  return type == INGOT_FLOAT64 ? DataType::kFLOAT : tensorrt_type(type);
}

ingot::Tensor converted(const ingot::Tensor& tensor, ingot::DataType type) {
  return tensor.type() == type ? tensor : tensor.convert(type);
}

}  // namespace

Refitter::Refitter(const Engine& engine, ILogger* logger) : Reporting(logger), program_(engine.program()) {
  for (const Value& weight : program_->engine.weights()) ports_.emplace(weight.name(), weight);
}

const Value& Refitter::port(const std::string& name) const {
  require(ports_.contains(name), "the engine has no refittable weights named ", quote(name));
  return ports_.at(name);
}

int32_t Refitter::list_uses(bool only_missing, int32_t room, const char** layers, WeightsRole* roles) const noexcept {
  int32_t count = 0;
  for (const WeightsUse& use : program_->note.roles) {
    if (!ports_.contains(use.weights) || (only_missing && !is_missing(use.weights))) continue;
    if (count < room && layers) layers[count] = use.layer.c_str();
    if (count < room && roles) roles[count] = use.role;
    ++count;
  }
  return count;
}

int32_t Refitter::list_names(bool only_missing, int32_t room, const char** names) const noexcept {
  int32_t count = 0;
  for (const auto& [name, weight] : ports_) {
    if (only_missing && !is_missing(name)) continue;
    if (count < room && names) names[count] = ingot_value_name(weight.handle());
    ++count;
  }
  return count;
}

bool Refitter::setWeights(const char* layer, WeightsRole role, Weights weights) noexcept {
  const std::string* name = attempt<const std::string*>(*this, nullptr, [&] {
    const std::vector<WeightsUse>& uses = program_->note.roles;
    const auto is_wanted = [&](const WeightsUse& use) { return use.layer == or_empty(layer) && use.role == role; };
    const auto found = std::ranges::find_if(uses, is_wanted);
    require(found != uses.end(), "the engine has no layer ", quote(or_empty(layer)), " with weights in that role");
    return &found->weights;
  });
  return name && setNamedWeights(name->c_str(), weights, TensorLocation::kHOST);
}

bool Refitter::setNamedWeights(const char* name, Weights weights, TensorLocation location) noexcept {
  return attempt(*this, [&] {
    const Value& own = port(or_empty(name));
    const DataType type = type_of_weights(own.type());
    require(weights.values && weights.type == type && weights.count == count_of(own.shape()), "the weights ",
            quote(name), " must be ", count_of(own.shape()), " values of ", ingot::type_name(ingot_type(type)),
            ", but are ", weights.values ? weights.count : 0, " of ", ingot::type_name(ingot_type(weights.type)));
    given_[name] = {weights, location};
  });
}

Refitter::Given Refitter::given_as(const char* name) const noexcept {
  return attempt(*this, Given(), [&] {
    require(given_.contains(or_empty(name)), "no weights have been set as ", quote(or_empty(name)));
    return given_.at(name);
  });
}

Weights Refitter::getWeightsPrototype(const char* name) const noexcept {
  return attempt(*this, Weights{DataType::kFLOAT, nullptr, -1}, [&] {
    const Value& own = port(or_empty(name));
    return Weights{type_of_weights(own.type()), nullptr, count_of(own.shape())};
  });
}

bool Refitter::refitCudaEngineAsync(cudaStream_t stream) noexcept {
  return attempt(*this, [&] {
    const char* first = nullptr;
    const int32_t missing = list_names(true, 1, &first);
    require(missing == 0, missing, " of the engine's weights are missing, such as ", quote(or_empty(first)));
    if (program_->gpu) program_->gpu->wait(stream);
    std::map<std::string, ingot::Tensor> tensors;
    for (const auto& [name, given] : given_) {
      const ingot::DataType type = ingot_type(given.weights.type);
      const Shape shape = port(name).shape();
      const ingot::Tensor tensor = given.location == TensorLocation::kHOST
                                       ? ingot::Tensor::wrap(type, shape, given.weights.values)
                                       : read_buffer(program_->gpu, type, shape, given.weights.values);
      tensors[name] = converted(tensor, port(name).type());
    }
    program_->engine.refit(tensors);
    // Older releases cannot unset weights, so their programs free them now.
    if (program_->release < 10) given_.clear();
  });
}

void Refitter::set_from_model(const std::string& bytes, const std::string& folder,
                              const std::map<std::string, std::string>& initializers) {
  // A copy of the engine reads the model, and checks it, while the engine itself stays as it is.
  const ingot::Engine copy = program_->engine.without_weights();
  copy.refit_memory(bytes.data(), bytes.size(), folder);
  for (const auto& [name, elements] : initializers) {
    const ingot::Tensor tensor(port(name).type(), port(name).shape());
    require(elements.size() == tensor.bytes(), "the initializer ", quote(name), " must have ", tensor.bytes(),
            " bytes");
    elements.copy(static_cast<char*>(tensor.data()), elements.size());
    copy.refit({{name, tensor}});
  }
  for (const auto& [name, own] : ports_) {
    if (!copy.weight(name)) continue;
    const DataType type = type_of_weights(own.type());
    const ingot::Tensor tensor = converted(copy.weight(name), ingot_type(type));
    given_[name] = {{type, tensor.data(), count_of(own.shape())}, TensorLocation::kHOST, tensor};
  }
}

}  // namespace nvinfer1::library

void* createInferRefitter_INTERNAL(void* engine, void* logger, int32_t /*version*/) noexcept {
  using namespace nvinfer1;
  const auto& own = static_cast<const library::Engine&>(*static_cast<ICudaEngine*>(engine));
  if (own.isRefittable()) return static_cast<IRefitter*>(new library::Refitter(own, static_cast<ILogger*>(logger)));
  static_cast<ILogger*>(logger)->log(ILogger::Severity::kERROR,
                                     "the engine has no refittable weights: build it with BuilderFlag::kREFIT");
  return nullptr;
}
