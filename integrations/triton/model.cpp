#include "triton/model.hpp"

#include <algorithm>
#include <cctype>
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

bool has_independent_rows(const Engine& engine) {
  const std::string batch = batch_size_name(engine);
  const auto has_rows = [&](const Value& value) { return !value.shape().empty() && value.shape_text()[0] == batch; };
  return std::ranges::all_of(engine.inputs(), has_rows) && std::ranges::all_of(engine.outputs(), has_rows);
}

/// Whether the text of a size, such as "min(batch, 8)", has this name in it.
bool mentions(const std::string& size, const std::string& name) {
  const auto is_in_a_name = [&](size_t at) {
    return at < size.size() && (std::isalnum(static_cast<unsigned char>(size[at])) != 0 || size[at] == '_');
  };
  for (size_t at = size.find(name); at != std::string::npos; at = size.find(name, at + 1)) {
    if (!is_in_a_name(at - 1) && !is_in_a_name(at + name.size())) return true;
  }
  return false;
}

/// Any other first size, such as a count of detections, could equal the batch's by chance. Clients would then get each
/// other's rows.
template <typename Source>
std::optional<std::string> output_not_sized_by_batch(const Source& source) {
  for (const Value& output : source.outputs()) {
    const auto sizes_it = [&](const Value& input) {
      return !input.shape().empty() && !output.shape().empty() &&
             mentions(output.shape_text()[0], input.shape_text()[0]);
    };
    if (std::ranges::none_of(source.inputs(), sizes_it)) return output.name();
  }
  return std::nullopt;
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
  std::optional<std::string> unbatched;
  const auto read = [&](const auto& source) {
    ports_ = {ports_of(source.inputs()), ports_of(source.outputs())};
    unbatched = output_not_sized_by_batch(source);
  };
  network_ ? read(*network_) : read(unplaced_engine());
  // A free first size may as well count time, and then joining requests would mix their data.
  if (config_.leaves_batching_open() && has_independent_rows(unplaced_engine())) config_.use_default_batching();
  config_.complete(ports_);
  if (settings_.shapes.empty()) settings_.shapes = config_.typical_shapes(ports_.inputs);
  joins_requests_ = has_batches() && !unbatched;
  if (has_batches() && unbatched) {
    log_(INGOT_LOG_WARNING, text("requests run one at a time, as the first size of the output ", quote(*unbatched),
                                 " does not follow from the batch's"));
  }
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
