#include "triton/model.hpp"

#include <algorithm>
#include <filesystem>

#include "common/descriptions.hpp"
#include "triton/generation_ports.hpp"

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

bool has_independent_rows(const Engine& engine) {
  const std::string batch = batch_size_name(engine);
  const auto has_rows = [&](const Value& value) { return !value.shape().empty() && value.shape_text()[0] == batch; };
  return std::ranges::all_of(engine.inputs(), has_rows) && std::ranges::all_of(engine.outputs(), has_rows);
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
  if (generates()) {
    max_batch_ = entries.take_number("max_batch");
    step_tokens_ = entries.take_number("step_tokens");
    cache_tokens_ = entries.take_number("cache_tokens");
  }
  for (const auto& [key, value] : entries.left())
    log_(INGOT_LOG_WARNING, text("the parameter ", quote(key), " is not used"));

  if (!is_engine_file(path_)) network_ = Network::from_file(path_);
  if (generates()) {
    ports_ = generation_ports();
    config_.complete(ports_);
  } else {
    configure_for_batches();
  }
}

void Model::configure_for_batches() {
  const auto unplaced_engine = [&] {
    return network_ ? Engine::build(*network_, placed({}, "none")) : Engine::load(path_, placed({}, "none"));
  };
  ports_ = network_ ? ports_in(*network_) : ports_in(unplaced_engine());
  // A free first size may as well count time, and then joining requests would mix their data.
  if (config_.leaves_batching_open() && has_independent_rows(unplaced_engine())) config_.use_default_batching();
  config_.complete(ports_);
  if (settings_.shapes.empty()) settings_.shapes = config_.typical_shapes(ports_.inputs);
}

Options Model::placed(Options options, const std::string& device) const {
  options.device(device).threads(settings_.threads).on_log(log_);
  return options;
}

Engine Model::make_engine(const std::string& device) const {
  if (network_) return Engine::build(*network_, placed(settings_.options(), device));
  if (engines_.empty()) return Engine::load(path_, placed({}, device));
  // The file may have changed since, and every device must serve the same model.
  const std::string file = engines_.begin()->second.serialize();
  return Engine::load_memory(file.data(), file.size(), placed({}, device));
}

Engine Model::engine_for(const std::string& device) {
  const std::lock_guard lock(mutex_);
  if (!engines_.contains(device)) engines_.emplace(device, make_engine(device));
  network_.reset();
  return engines_.at(device);
}

Generator Model::generator_on(Device device) {
  Options options = placed({}, device.name());
  // A generator makes plans of its own, so the engine needs none.
  return Generator(engine_for("none"), options.generation_limits(max_batch_, step_tokens_, cache_tokens_));
}

}  // namespace ingot::integrations::triton
