#include "builder/precision.hpp"

#include <algorithm>

#include "network/lowering.hpp"

namespace nvinfer1::library {
namespace {

bool is_quantized(const Network& network) {
  return std::ranges::count(network.layers(), LayerType::kDEQUANTIZE, &Node::kind) > 0;
}

const char* precision_of(const Network& network, const Config& config) {
  if (network.is_strongly_typed()) return "model";
  if (config.getFlag(BuilderFlag::kINT8)) return "int8";
  // TensorRT takes FP8 only from a model's own scales.
  if (config.getFlag(BuilderFlag::kFP8) && is_quantized(network)) return "fp8";
  if (config.getFlag(BuilderFlag::kFP16)) return "fp16";
  if (config.getFlag(BuilderFlag::kBF16)) return "bf16";
  return config.getFlag(BuilderFlag::kTF32) ? "tf32" : "fp32";
}

/// Null for a type that is not a precision.
const char* precision_named(DataType type) {
  switch (type) {
    case DataType::kFLOAT: return "fp32";
    case DataType::kHALF: return "fp16";
    case DataType::kBF16: return "bf16";
    case DataType::kINT8: return "int8";
    case DataType::kFP8: return "fp8";
    default: return nullptr;
  }
}

void pin_layers(const Network& network, ingot::Options& options) {
  for (const Node* node : network.layers()) {
    const ILayer& layer = *node->layer;
    if (!layer.precisionIsSet() && !layer.outputTypeIsSet(0)) continue;
    const char* precision = precision_named(layer.precisionIsSet() ? layer.getPrecision() : layer.getOutputType(0));
    if (precision) options.pin_precision(node->origin.value_or(node->label), precision);
  }
}

void give_ranges(const std::vector<Tensor*>& tensors, ingot::Options& options) {
  for (const Tensor* tensor : tensors) {
    if (tensor->dynamicRangeIsSet()) options.range(tensor->name, tensor->getDynamicRangeMax());
  }
}

}  // namespace

void choose_precision(const Network& network, const Config& config, ingot::Options& options) {
  const std::string precision = precision_of(network, config);
  options.precision(precision);
  using enum BuilderFlag;
  const bool constrained = config.getFlag(kSTRICT_TYPES) || config.getFlag(kOBEY_PRECISION_CONSTRAINTS) ||
                           config.getFlag(kPREFER_PRECISION_CONSTRAINTS);
  if (constrained && precision != "model") pin_layers(network, options);
  if (precision != "int8") return;
  give_ranges(network.inputs(), options);
  for (const Node* node : network.layers()) give_ranges(node->outputs, options);
}

IInt8Calibrator* calibrator_for(const Network& network, const Config& config) {
  const bool is_needed = precision_of(network, config) == std::string("int8") && !is_quantized(network);
  return is_needed ? config.getInt8Calibrator() : nullptr;
}

bool calibrate_with(IInt8Calibrator& calibrator, const std::vector<Value>& inputs, const std::vector<Shape>& shapes,
                    const std::optional<Gpu>& gpu, ingot::Options& options) {
  size_t size = 0;
  const auto* cache = static_cast<const char*>(calibrator.readCalibrationCache(size));
  if (cache && size > 0) {
    options.calibration_cache({cache, size});
    return false;
  }
  constexpr const char* methods[] = {"percentile", "entropy", "entropy", "minmax"};
  options.calibration_method(pick(methods, calibrator.getAlgorithm()));
  options.samples([&calibrator, inputs, shapes, gpu](int64_t /*batch*/) {
    std::vector<const char*> names;
    for (const Value& input : inputs) names.push_back(ingot_value_name(input.handle()));
    std::vector<void*> buffers(inputs.size());
    std::vector<ingot::Tensor> batch;
    if (!calibrator.getBatch(buffers.data(), names.data(), static_cast<int32_t>(names.size()))) return batch;
    for (size_t index = 0; index < inputs.size(); ++index) {
      require(buffers[index], "the calibrator gave no batch for input ", quote(names[index]));
      require(is_static(shapes[index]), "input ", quote(names[index]), " is dynamic, so calibrating needs a profile");
      batch.push_back(read_buffer(gpu, inputs[index].type(), shapes[index], buffers[index]));
    }
    return batch;
  });
  return true;
}

}  // namespace nvinfer1::library
