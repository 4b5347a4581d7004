#include "descriptions.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

namespace nvinfer1::library {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WeightsUse, layer, role, weights)

namespace {

using Json = nlohmann::json;

/// Names need not be UTF-8, but JSON must be.
std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// From "float32" to "Row major linear FP32".
std::string format_of(std::string type) {
  if (type.starts_with("float")) type = "FP" + type.substr(std::strlen("float"));
  return "Row major linear " + (type == "bfloat16" ? "BF16" : type);
}

/// A kernel's operands have no names of their own, so they are numbered after `prefix`.
Json describe_operands(const Json& operands, const std::string& prefix) {
  Json all = Json::array();
  for (const Json& operand : operands) {
    Json sizes = operand.at("shape");
    for (Json& size : sizes) {
      if (!size.is_number()) size = INGOT_DYNAMIC;
    }
    all.push_back({{"Name", text(prefix, all.size())},
                   {"Dimensions", sizes},
                   {"Format/Datatype", format_of(operand.at("type"))}});
  }
  return all;
}

Json describe_tensor(const ICudaEngine& engine, const char* name) {
  return {{"Name", name},
          {"IOMode", engine.getTensorIOMode(name) == TensorIOMode::kINPUT ? "Input" : "Output"},
          {"DataType", ingot::type_name(ingot_type(engine.getTensorDataType(name)))},
          {"Dimensions", shape_of(engine.getTensorShape(name))},
          {"Location", engine.getTensorLocation(name) == TensorLocation::kHOST ? "Host" : "Device"},
          {"IsShapeInferenceIO", engine.isShapeInferenceIO(name)}};
}

Kernel read_kernel(const Json& json) {
  std::string name;
  for (const Json& layer : json.at("layers")) name += (name.empty() ? "" : " + ") + layer.get<std::string>();
  if (name.empty()) name = json.at("operation");
  return {name, json.value("ms", 0.0),
          dump({{"Name", name},
                {"LayerType", json.at("operation")},
                {"TacticName", json.at("tactic")},
                {"Inputs", describe_operands(json.at("inputs"), name + " input ")},
                {"Outputs", describe_operands(json.at("outputs"), name + " output ")}})};
}

}  // namespace

std::string write_note(const Note& note) {
  return dump({{"tensorrt",
                {{"name", note.name},
                 {"release", note.release},
                 {"max_batch", note.max_batch},
                 {"profiles", note.profiles},
                 {"values", note.values},
                 {"on_host", note.on_host},
                 {"aliases", note.aliases},
                 {"roles", note.roles}}}});
}

Note read_note(const std::string& json) {
  const Json whole = Json::parse(json, nullptr, false);
  if (!whole.is_object() || !whole.contains("tensorrt")) return {};
  const Json& note = whole.at("tensorrt");
  return {note.value("name", ""),
          note.value("release", 0),
          note.value("max_batch", int64_t{0}),
          note.value("profiles", std::vector<ProfileShapes>()),
          note.value("values", std::vector<ProfileShapes>()),
          note.value("on_host", std::vector<std::string>()),
          note.value("aliases", std::map<std::string, std::string>()),
          note.value("roles", std::vector<WeightsUse>())};
}

std::vector<Kernel> read_kernels(const std::string& json) {
  const Json whole = Json::parse(json);
  std::vector<Kernel> kernels;
  for (const Json& kernel : (whole.contains("plans") ? whole.at("plans").at(0) : whole).at("kernels")) {
    kernels.push_back(read_kernel(kernel));
  }
  return kernels;
}

std::string write_layers(const std::vector<Kernel>& kernels, const ICudaEngine& engine, int release) {
  Json layers = Json::array();
  for (const Kernel& kernel : kernels) layers.push_back(Json::parse(kernel.json));
  Json tensors = Json::array();
  for (int32_t index = 0; index < (release < 10 ? engine.getNbBindings() : engine.getNbIOTensors()); ++index) {
    tensors.push_back(release < 11 ? Json(engine.getBindingName(index))
                                   : describe_tensor(engine, engine.getBindingName(index)));
  }
  return dump({{"Layers", layers}, {release < 11 ? "Bindings" : "I/O Tensors", tensors}});
}

int64_t read_weight_bytes(const std::string& json) { return Json::parse(json).at("weight_bytes"); }

}  // namespace nvinfer1::library
