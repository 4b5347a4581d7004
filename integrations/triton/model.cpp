#include "triton/model.hpp"

#include <filesystem>
#include <utility>

namespace ingot::integrations::triton {
namespace {

std::string version_folder(TRITONBACKEND_Model* model) {
  TRITONBACKEND_ArtifactType type = {};
  const char* folder = nullptr;
  check(TRITONBACKEND_ModelRepository(model, &type, &folder));
  return text(folder, '/', get(TRITONBACKEND_ModelVersion, model));
}

std::string find_model_file(const std::string& folder, const std::string& given_name) {
  std::vector<std::string> names = {"model.plan", "model.engine", "model.onnx"};
  if (!given_name.empty()) names = {given_name};
  for (const std::string& name : names) {
    const std::string path = text(folder, '/', name);
    // A model with external data is a folder.
    if (std::filesystem::is_directory(path)) return path + "/model.onnx";
    if (std::filesystem::exists(path)) return path;
  }
  fail("there is no ", given_name.empty() ? "model.plan or model.onnx" : quote(given_name), " in ", folder);
}

template <typename Source>
Ports ports_in(const Source& source) {
  return {ports_of(source.inputs()), ports_of(source.outputs())};
}

}  // namespace

Model::Model(TRITONBACKEND_Model* model)
    : config_(model),
      log_([name = quote(get(TRITONBACKEND_ModelName, model))](Severity severity, const std::string& message) {
        triton::log(severity, text(name, ": ", message));
      }),
      path_(find_model_file(version_folder(model), config_.file_name())) {
  Entries entries = config_.entries();
  settings_ = Settings::take_from(entries, version_folder(model));
  for (const auto& [key, value] : entries.left())
    log_(INGOT_LOG_WARNING, text("the parameter ", quote(key), " is not used"));

  if (!is_engine_file(path_)) network_ = Network::from_file(path_);
  ports_ = network_ ? ports_in(*network_) : ports_in(Engine::load(path_, Options().device("none")));
  config_.complete(ports_);
  if (settings_.shapes.empty()) settings_.shapes = config_.typical_shapes(ports_.inputs);
}

Engine Model::engine_on(Device device) {
  const std::lock_guard lock(mutex_);
  if (const auto known = engines_.find(device.ordinal()); known != engines_.end()) return known->second;
  const auto placed = [&](Options options) {
    options.device(device.name()).threads(settings_.threads).on_log(log_);
    return options;
  };
  const auto make = [&] {
    if (network_) return Engine::build(*network_, placed(settings_.options()));
    if (engines_.empty()) return Engine::load(path_, placed({}));
    // The file may have changed since, and every device must serve the same model.
    const std::string file = engines_.begin()->second.serialize();
    return Engine::load_memory(file.data(), file.size(), placed({}));
  };
  const Engine engine = engines_.emplace(device.ordinal(), make()).first->second;
  network_.reset();
  log_(INGOT_LOG_INFO, text("runs on ", device.name()));
  return engine;
}

}  // namespace ingot::integrations::triton
