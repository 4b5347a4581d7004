#include "triton/config.hpp"

#include <algorithm>

namespace ingot::integrations::triton {
namespace {

using Json = nlohmann::json;

constexpr uint32_t config_version = 1;

Json json_of(TRITONSERVER_Message* message) {
  const char* start = nullptr;
  size_t size = 0;
  check(TRITONSERVER_MessageSerializeToJson(message, &start, &size));
  return Json::parse(start, start + size);
}

/// Null if there is nothing at a path such as "/input/0/name".
const Json& at(const Json& json, const char* path) {
  static const Json nothing;
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : nothing;
}

/// Protobuf's JSON may hold a 64-bit number as a string.
int64_t integer_of(const Json& number) {
  return number.is_string() ? std::stoll(number.get<std::string>()) : number.get<int64_t>();
}

/// What the engine sees of a tensor, after the batch axis.
Shape inner_shape(const Json& tensor) {
  Shape shape;
  for (const Json& size : at(tensor, tensor.contains("reshape") ? "/reshape/shape" : "/dims")) {
    shape.push_back(integer_of(size));
  }
  return shape;
}

std::string config_type(const Port& port) { return text("TYPE_", TRITONSERVER_DataTypeString(port.type)); }

Json describe(const Port& port, bool has_batches) {
  const Shape dims(port.shape.begin() + (has_batches && !port.shape.empty()), port.shape.end());
  Json tensor = {{"name", port.name}, {"data_type", config_type(port)}, {"dims", served_shape(dims)}};
  if (port.is_optional) tensor["optional"] = true;
  if (dims.empty() && has_batches) tensor["reshape"] = {{"shape", Json::array()}};
  return tensor;
}

void refuse_unsupported(const Json& config) {
  const auto refuse = [](const char* feature) { fail("the back end does not support ", feature); };
  if (at(config, "/model_transaction_policy/decoupled") == true && config.value("max_batch_size", 0) > 0) {
    refuse("max_batch_size for a language model, whose generator does its own batching");
  }
  if (!at(config, "/batch_input").empty()) refuse("batch_input");
  if (!at(config, "/batch_output").empty()) refuse("batch_output");
  if (!at(config, "/sequence_batching/state").empty()) refuse("the sequence batcher's implicit state");
  for (const Json& input : at(config, "/input")) {
    if (input.value("is_shape_tensor", false)) refuse("is_shape_tensor");
  }
}

}  // namespace

Config::Config(TRITONBACKEND_Model* model) : model_(model) {
  TRITONSERVER_Message* message = nullptr;
  check(TRITONBACKEND_ModelConfig(model, config_version, &message));
  const std::shared_ptr<TRITONSERVER_Message> owned(message, TRITONSERVER_MessageDelete);
  json_ = json_of(message);
  refuse_unsupported(json_);
}

bool Config::is_decoupled() const { return at(json_, "/model_transaction_policy/decoupled") == true; }

Entries Config::entries() const {
  Entries entries;
  for (const Json& accelerator : at(json_, "/optimization/execution_accelerators/gpu_execution_accelerator")) {
    if (at(accelerator, "/name") != "tensorrt") continue;
    for (const auto& [key, value] : at(accelerator, "/parameters").items()) entries.set(key, value);
    entries.set("trt_fp16_enable", entries.take("precision_mode") == "FP16" ? "1" : entries.take("trt_fp16_enable"));
  }
  for (const auto& [key, value] : at(json_, "/parameters").items()) entries.set(key, value.value("string_value", ""));
  return entries;
}

std::vector<NamedShapes> Config::typical_shapes(const std::vector<Port>& inputs) const {
  std::vector<NamedShapes> plans;
  for (const int64_t batch : {std::min<int64_t>(max_batch_size(), 1), max_batch_size()}) {
    NamedShapes& plan = plans.emplace_back();
    for (const Json& input : at(json_, "/input")) {
      Shape shape = inner_shape(input);
      if (batch > 0) shape.insert(shape.begin(), batch);
      const Port& port = *std::ranges::find(inputs, input.at("name").get<std::string>(), &Port::name);
      if (!port.shape.empty() && std::ranges::count(shape, INGOT_DYNAMIC) == 0) plan[port.name] = shape;
    }
  }
  std::erase(plans, NamedShapes());
  return plans;
}

void Config::complete(const Ports& ports) {
  if (get(TRITONBACKEND_ModelAutoCompleteConfig, model_)) {
    std::vector<Port> from_clients = ports.inputs;
    for (const Json& control : at(json_, "/sequence_batching/control_input")) {
      std::erase_if(from_clients, [&](const Port& port) { return at(control, "/name") == port.name; });
    }
    add_missing("input", from_clients);
    if (at(json_, "/output").empty()) add_missing("output", ports.outputs);
    publish();
  }
  require_suited("input", ports.inputs);
  require_suited("output", ports.outputs);
}

bool Config::leaves_batching_open() const {
  return get(TRITONBACKEND_ModelAutoCompleteConfig, model_) && max_batch_size() == 0 && at(json_, "/input").empty() &&
         at(json_, "/output").empty();
}

void Config::use_default_batching() {
  const Json server = json_of(get(TRITONBACKEND_BackendConfig, get(TRITONBACKEND_ModelBackend, model_)));
  const Json& size = at(server, "/cmdline/default-max-batch-size");
  json_["max_batch_size"] = size.is_null() ? 0 : integer_of(size);
  if (max_batch_size() > 1 && !json_.contains("sequence_batching")) json_.emplace("dynamic_batching", Json::object());
}

void Config::add_missing(const char* side, const std::vector<Port>& ports) {
  Json& tensors = json_[side];
  for (const Port& port : ports) {
    const auto is_port = [&](const Json& tensor) { return at(tensor, "/name") == port.name; };
    if (std::none_of(tensors.begin(), tensors.end(), is_port)) tensors.push_back(describe(port, max_batch_size() > 0));
  }
}

void Config::require_suited(const char* side, const std::vector<Port>& ports) const {
  for (const Json& tensor : json_.value(side, Json::array())) {
    const std::string name = tensor.at("name");
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end()) fail("the configuration lists the ", side, ' ', quote(name), ", which the model lacks");

    Shape shape = inner_shape(tensor);
    if (max_batch_size() > 0) shape.insert(shape.begin(), max_batch_size());
    const Shape own = max_batch_size() > 0 ? port->shape : served_shape(port->shape);
    const auto agree = [](int64_t a, int64_t b) { return a == b || a == INGOT_DYNAMIC || b == INGOT_DYNAMIC; };
    const std::string type = tensor.value("data_type", "");
    if (type == config_type(*port) && std::ranges::equal(shape, own, agree)) continue;
    fail(side, ' ', quote(name), " is ", config_type(*port), shape_text(port->shape), " in the model, but ", type,
         shape_text(shape), " in the configuration", max_batch_size() > 0 ? ", with max_batch_size first" : "");
  }
}

void Config::publish() const {
  const std::string json = json_.dump();
  TRITONSERVER_Message* message = nullptr;
  check(TRITONSERVER_MessageNewFromSerializedJson(&message, json.data(), json.size()));
  const std::shared_ptr<TRITONSERVER_Message> owned(message, TRITONSERVER_MessageDelete);
  check(TRITONBACKEND_ModelSetConfig(model_, config_version, message));
}

}  // namespace ingot::integrations::triton
