#include "api/handles.hpp"
#include "api/json.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

ingot_options or_defaults(const ingot_options* options) { return options ? *options : ingot_options(); }

void require_precision(const Engine& engine, Precision wanted) {
  if (wanted == Precision::model) return;
  const Precision found = engine.describe().precision;
  require(wanted == found, "the engine's precision is {}, not {}; to change it, build again from the ONNX model",
          quote(name_of(found)), quote(name_of(wanted)));
}

template <typename File>
Engine load(const File& file, const ingot_options& options) {
  Engine engine = Engine::load(file, {options.build.device, options.replan}, options.log);
  require_precision(engine, options.build.precision);
  return engine;
}

}  // namespace

std::string api::kind_of_device(const Device* device) {
  if (!device) return "none";
  return device->is_host() ? device->target() : "cuda";
}

ingot_engine::ingot_engine(Engine built)
    : engine(std::move(built)), default_shapes(engine.default_shapes()), device(kind_of_device(engine.device().get())) {
  for (const Port& input : engine.inputs()) inputs.emplace_back(input.name, input.type);
  for (const Port& output : engine.outputs()) outputs.emplace_back(output.name, output.type);
  for (const auto& [name, weight] : engine.weights()) weights.emplace_back(name, weight.type);
}

ingot_status ingot_engine_build(const ingot_network* network, const ingot_options* options, ingot_engine** engine) {
  return hand_out(engine, [&] {
    const ingot_options chosen = or_defaults(options);
    return Engine::build(given(network, "network").network, chosen.build, chosen.log);
  });
}

ingot_status ingot_engine_rebuild(const ingot_engine* source, const ingot_options* options, ingot_engine** engine) {
  return hand_out(engine, [&] {
    const Engine& original = given(source, "source").engine;
    const ingot_options chosen = or_defaults(options);
    if (original.describe().precision != Precision::model) require_precision(original, chosen.build.precision);
    return original.rebuild(chosen.build, chosen.log);
  });
}

ingot_status ingot_engine_load(const char* path, const ingot_options* options, ingot_engine** engine) {
  return hand_out(engine, [&] { return load(given_text(path, "path"), or_defaults(options)); });
}

ingot_status ingot_engine_load_memory(const void* data, size_t size, const ingot_options* options,
                                      ingot_engine** engine) {
  return hand_out(engine, [&] {
    return load(SharedBytes{nullptr, given(static_cast<const std::byte*>(data), size, "data")}, or_defaults(options));
  });
}

void ingot_engine_destroy(ingot_engine* engine) { delete engine; }

ingot_status ingot_engine_save(const ingot_engine* engine, const char* path) {
  return guard([&] { given(engine, "engine").engine.save(given_text(path, "path")); });
}

ingot_status ingot_engine_write(const ingot_engine* engine, ingot_write_callback callback, void* user) {
  return guard([&] {
    auto& write = given(callback, "callback");
    given(engine, "engine").engine.write([&](std::span<const std::byte> piece) {
      if (write(user, piece.data(), piece.size()) != 0) fail(Fault::cancelled, "cancelled while writing the engine");
    });
  });
}

size_t ingot_engine_input_count(const ingot_engine* engine) { return engine ? engine->inputs.size() : 0; }

size_t ingot_engine_output_count(const ingot_engine* engine) { return engine ? engine->outputs.size() : 0; }

const ingot_value* ingot_engine_input(const ingot_engine* engine, size_t index) {
  return engine ? value_at(engine->inputs, index) : nullptr;
}

const ingot_value* ingot_engine_output(const ingot_engine* engine, size_t index) {
  return engine ? value_at(engine->outputs, index) : nullptr;
}

ingot_status ingot_engine_find_input(const ingot_engine* engine, const char* name, size_t* index) {
  return guard([&] { given(index, "index") = given(engine, "engine").engine.input_index(given_text(name, "name")); });
}

ingot_status ingot_engine_find_output(const ingot_engine* engine, const char* name, size_t* index) {
  return guard([&] { given(index, "index") = given(engine, "engine").engine.output_index(given_text(name, "name")); });
}

const int64_t* ingot_engine_default_shape(const ingot_engine* engine, size_t input) {
  return input < ingot_engine_input_count(engine) ? engine->default_shapes[input].data() : nullptr;
}

const char* ingot_engine_device(const ingot_engine* engine) { return engine ? engine->device.c_str() : nullptr; }

int ingot_engine_is_deferred(const ingot_engine* engine) { return engine && engine->engine.is_deferred() ? 1 : 0; }

ingot_status ingot_engine_synchronize(const ingot_engine* engine, void* stream) {
  return guard([&] { given(engine, "engine").engine.synchronize(stream); });
}

const char* ingot_engine_note(const ingot_engine* engine) { return engine ? engine->engine.note().c_str() : nullptr; }

ingot_status ingot_engine_describe(const ingot_engine* engine, ingot_buffer** json) {
  return hand_out(json, [&] { return engine_json(given(engine, "engine")); });
}

ingot_status ingot_engine_calibration_cache(const ingot_engine* engine, ingot_buffer** text) {
  return hand_out(text, [&] { return given(engine, "engine").engine.calibration_cache(); });
}
