#include "builder/precision.hpp"

#include <algorithm>
#include <bit>

#include "parser/model.hpp"

namespace nvinfer1::library {
namespace {

const char* precision_of(const Network& network, const Config& config) {
  // Release 11 has no flags for precision, so a program that sets one has asked for Ingot's.
  if (network.is_strongly_typed() && network.release() < 11) return "model";
  // A network's own scales need no flag, and leave the precision of the rest to the other flags.
  if (config.getFlag(BuilderFlag::kINT8) && !network.is_quantized()) return "int8";
  if (config.getFlag(BuilderFlag::kFP16)) return "fp16";
  if (config.getFlag(BuilderFlag::kBF16)) return "bf16";
  if (network.is_strongly_typed()) return "model";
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

/// A model that is imported whole keeps its own names.
std::string name_in_engine(const Node& node) {
  const bool is_whole = node.origin && node.origin->model->whole;
  return is_whole ? node.origin->name : node.label;
}

void pin_layers(const Network& network, ingot::Options& options) {
  std::map<std::string, std::string> pins;
  for (const Node* node : network.layers()) {
    const ILayer& layer = *node->layer;
    if (node->kind == LayerType::kCONSTANT) continue;
    if (!layer.precisionIsSet() && !layer.outputTypeIsSet(0)) continue;
    const char* precision = precision_named(layer.precisionIsSet() ? layer.getPrecision() : layer.getOutputType(0));
    if (!precision) continue;
    const auto& [name, pinned] = *pins.try_emplace(name_in_engine(*node), precision).first;
    require(pinned == precision, "two layers that ask for different precisions are both named ", quote(name));
    options.pin_precision(name, precision);
  }
}

void give_ranges(const std::vector<Tensor*>& tensors, const ingot::Network& lowered, ingot::Options& options) {
  for (const Tensor* tensor : tensors) {
    // Programs give ranges to every tensor, even those that no output needs.
    if (tensor->dynamicRangeIsSet() && find_in(lowered, tensor->name).handle())
      options.range(tensor->name, tensor->getDynamicRangeMax());
  }
}

/// 0 if the cache lacks it. A line is a name, a colon, and the bits of a float in hexadecimal.
float cached_scale(const std::string& cache, const std::string& tensor) {
  const std::string start = '\n' + tensor + ": ";
  const size_t place = cache.find(start);
  return place == std::string::npos
             ? 0
             : std::bit_cast<float>(static_cast<uint32_t>(std::strtoul(&cache[place + start.size()], nullptr, 16)));
}

}  // namespace

void choose_precision(const Network& network, const Config& config, const ingot::Network& lowered,
                      const std::string& cache, ingot::Options& options) {
  const std::string precision = precision_of(network, config);
  options.precision(precision);
  using enum BuilderFlag;
  const bool constrained = config.getFlag(kSTRICT_TYPES) || config.getFlag(kOBEY_PRECISION_CONSTRAINTS) ||
                           config.getFlag(kPREFER_PRECISION_CONSTRAINTS);
  if (constrained && precision != "model") pin_layers(network, options);
  if (precision != "int8") return;
  options.calibration_cache(cache);
  give_ranges(network.inputs(), lowered, options);
  for (const Node* node : network.layers()) give_ranges(node->outputs, lowered, options);
  for (const auto& [port, scale] : port_scales(network, cache)) {
    if (find_in(lowered, floats_of(port)).handle()) options.range(floats_of(port), scale * INT8_MAX);
  }
}

IInt8Calibrator* calibrator_for(const Network& network, const Config& config) {
  return precision_of(network, config) == std::string("int8") ? config.getInt8Calibrator() : nullptr;
}

std::string cache_of(IInt8Calibrator& calibrator) {
  size_t size = 0;
  const auto* cache = static_cast<const char*>(calibrator.readCalibrationCache(size));
  return cache ? std::string(cache, size) : "";
}

void calibrate_with(IInt8Calibrator& calibrator, const std::vector<Value>& inputs, const std::vector<Shape>& shapes,
                    const std::optional<Gpu>& gpu, ingot::Options& options) {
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
}

std::map<std::string, float> port_scales(const Network& network, const std::string& cache) {
  std::map<std::string, float> scales;
  for (const auto* ports : {&network.inputs(), &network.outputs()}) {
    for (const Tensor* port : *ports) {
      if (port->isNetworkInput() ? !port->is_scaled_input() : port->type != DataType::kINT8) continue;
      const float otherwise = network.quantizes_by_scale_layers() ? 1 : cached_scale(cache, port->name);
      scales[port->name] = port->dynamicRangeIsSet() ? port->getDynamicRangeMax() / INT8_MAX : otherwise;
    }
  }
  return scales;
}

}  // namespace nvinfer1::library
