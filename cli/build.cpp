#include <algorithm>
#include <chrono>

#include "commands.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "model.hpp"
#include "paths.hpp"

namespace ingot::cli {

namespace {

/// ONNX names a file of weights by its path from the model's folder, in an entry that ends with that path's length and
/// bytes.
bool holds_weights_of(const std::string& model, const std::string& path) {
  const auto in_full = [](const std::string& file) { return fs::absolute(as_path(file)).lexically_normal(); };
  const std::string name = path_text(in_full(path).lexically_relative(in_full(model).parent_path()).generic_u8string());
  return read_file(model).find(text("location\x12{}{}", static_cast<char>(name.size()), name)) != std::string::npos;
}

void refuse_to_overwrite_sources(const Arguments& arguments) {
  const std::string& output = arguments.output;
  if (std::error_code ignored; !fs::is_regular_file(as_path(output), ignored) || holds_engine(output)) return;
  const auto is_output = [&](const std::string& input) {
    std::error_code ignored;
    return fs::equivalent(as_path(input), as_path(output), ignored) ||
           fs::equivalent(as_path(input.substr(input.find('=') + 1)), as_path(output), ignored);
  };
  const bool is_from_model = !holds_engine(arguments.model);
  const auto holds_output = [&](const std::string& file) { return is_output(file) || holds_weights_of(file, output); };
  if (std::ranges::any_of(arguments.inputs, is_output) || std::ranges::any_of(arguments.weights, holds_output) ||
      std::ranges::any_of(arguments.accuracy.calibration, is_output) || is_output(arguments.accuracy.cache) ||
      (is_from_model && holds_weights_of(arguments.model, output))) {
    fail("cannot write {}: the command would overwrite a file that it reads; give another name", quote(output));
  }
}

void save(const Engine& engine, const Arguments& arguments) {
  const Engine saved = arguments.without_weights ? engine.without_weights() : engine;
  without_interruption([&] { saved.save(arguments.output); });
}

}  // namespace

ExitStatus build(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  Model model(arguments);
  // An engine may replace the one that it is built from.
  prepare_to_write(arguments.output, model.is_engine_file() ? "" : arguments.model);
  refuse_to_overwrite_sources(arguments);

  const Engine engine = model.is_engine_file() ? model.rebuild() : model.build();
  save(engine, arguments);

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print("Built {} ({}) in {:.1f} s", printable(arguments.output), size_text(file_size(arguments.output)),
        elapsed.count());
  for (const Plan& plan : read_model_description(engine.describe()).plans) print("  {}", plan.summary());
  return ExitStatus::success;
}

ExitStatus refit(const Arguments& arguments) {
  if (!holds_engine(arguments.model)) fail("{} is not an engine: build one with --refittable", quote(arguments.model));
  if (arguments.weights.empty() && !arguments.without_weights) fail("give --weights FILE, or --without-weights");
  prepare_to_write(arguments.output, "");
  refuse_to_overwrite_sources(arguments);
  const Engine engine = refitted(Engine::load(arguments.model, Options().device("none")), arguments);
  save(engine, arguments);
  const auto lacks = [&](const Value& weight) { return arguments.without_weights || !engine.weight(weight.name()); };
  const std::vector<Value> weights = engine.weights();
  print("Wrote {} ({}), with {} of its {}", printable(arguments.output), size_text(file_size(arguments.output)),
        weights.size() - std::ranges::count_if(weights, lacks), counted(weights.size(), "refittable weight"));
  return ExitStatus::success;
}

}  // namespace ingot::cli
