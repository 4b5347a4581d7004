#include "building.hpp"

#include <NvInferRuntimePlugin.h>
#include <dlfcn.h>

#include <algorithm>
#include <ingot/operators.hpp>

#include "bindings.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (!library) {
    fail("cannot load {}: {}. A plugin must be compiled again against Ingot's NvInfer.h", quote(path),
         printable(dlerror()));
  }
  return library;
}

Network empty_network(const Settings& settings) {
  Network network;
  if (settings.refittable) network.make_refittable();
  network.allow_out_of_range_indices();
  return network;
}

/// The releases that lack int64 saturate a model's constants, so it saturates as int32.
Value cast(Network& network, Value value, DataType type) {
  if (value.type() == INGOT_INT64 && type == INGOT_INT32) {
    const auto bound = [&](int64_t given) { return network.add_constant(Tensor::of<int64_t>({}, {given})); };
    value = network.add("Clip", {value, bound(INT32_MIN), bound(INT32_MAX)});
  }
  return value.type() == type ? value : network.add("Cast", {value}, {{"to", type}});
}

bool has_types(const std::vector<Value>& ports, const std::vector<DataType>& types) {
  return std::ranges::equal(ports, types, {}, &Value::type);
}

}  // namespace

void load_plugins(const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  // It is opened, not linked: otherwise a plugin that was built for TensorRT itself would call it, and crash.
  void* registry = dlsym(open_library("libingot_tensorrt.so.2"), "getPluginRegistry");
  for (const std::string& given : paths) {
    const std::string path = given.find('/') == std::string::npos && exists(given) ? "./" + given : given;
    void* library = open_library(path);
    if (void* used = dlsym(library, "getPluginRegistry"); used && used != registry) {
      fail("{} was built for TensorRT itself: compile it again against Ingot's NvInfer.h", quote(path));
    }
    if (dlsym(library, "ingot_plugin_init")) load_plugin(path);
    reinterpret_cast<decltype(&getPluginRegistry)>(registry)()->loadLibrary(path.c_str());
  }
}

Network read_network(const Settings& settings) {
  Network model = empty_network(settings);
  model.parse_file(settings.onnx);
  const std::vector<DataType> input_types = types_asked_for(settings.input_formats, model.inputs());
  const std::vector<DataType> output_types = types_asked_for(settings.output_formats, model.outputs());
  if (has_types(model.inputs(), input_types) && has_types(model.outputs(), output_types)) return model;

  Network network = empty_network(settings);
  std::vector<Value> inputs;
  for (const Value& input : model.inputs()) {
    const Shape shape = input.shape();
    std::vector<Size> sizes(shape.begin(), shape.end());
    for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis].name = input.shape_text()[axis];
    inputs.push_back(cast(network, network.add_input(input.name(), input_types[inputs.size()], sizes), input.type()));
  }
  network.connect(inputs);
  network.parse_file(settings.onnx);
  for (const Value& output : model.outputs()) {
    network.add_output(output.name(),
                       cast(network, network.find(output.name()), output_types[network.outputs().size()]));
  }
  return network;
}

void choose_precision(const Settings& settings, const Network& network, Options& options) {
  const bool has_scales = read_model_description(network.describe()).operators.contains("DequantizeLinear");
  const bool has_cache = !settings.calibration_cache.empty();
  const Quantization wanted = settings.quantization;
  options.precision(settings.precision);
  for (const auto& [layers, precision] : settings.pins) options.pin_precision(layers, precision);

  // A model's own scales need no flag, and leave the precision of the rest to the other flags.
  if (has_scales || wanted == Quantization::none) return;
  if (wanted == Quantization::fp8) return warn("--fp8 has no effect, as the model has no Q/DQ nodes");
  if (wanted == Quantization::best && !has_cache) {
    return warn("--best means FP16 here, as there are no scales for INT8: give --calib, or a model with Q/DQ nodes");
  }
  options.precision("int8");
  if (has_cache) {
    options.calibration_cache(read_file(settings.calibration_cache));
  } else {
    warn("With no --calib, every tensor is taken to lie between -4 and 4, so the engine is good only for timing");
    options.default_range(4);
  }
}

}  // namespace ingot::cli::trtexec
