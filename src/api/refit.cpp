#include "api/handles.hpp"
#include "api/safetensors.hpp"
#include "base/system.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

FileTensors read_weights(const SharedBytes& file, const std::string& folder) {
  if (is_safetensors(file.bytes)) return {read_safetensors(file)};
  require(!is_engine_file(file.bytes), "it is an engine, but weights come from an ONNX model or from safetensors");
  try {
    return read_tensors(file, folder);
  } catch (const Error&) {
    explain_if_foreign(file.bytes, "it");
    throw;
  }
}

void refit_from(const Engine& engine, const SharedBytes& file, const std::string& folder) {
  const FileTensors tensors = read_weights(file, folder);
  engine.refit_from_file(tensors.named, tensors.in_nodes);
}

}  // namespace

size_t ingot_engine_weight_count(const ingot_engine* engine) { return engine ? engine->weights.size() : 0; }

const ingot_value* ingot_engine_weight(const ingot_engine* engine, size_t index) {
  return engine ? value_at(engine->weights, index) : nullptr;
}

ingot_status ingot_engine_get_weight(const ingot_engine* engine, const char* name, ingot_tensor** tensor) {
  return guard([&] {
    given(tensor, "tensor") = nullptr;
    const ops::Weight weight = given(engine, "engine").engine.weight(given_text(name, "name"));
    if (weight.has_value()) *tensor = new ingot_tensor{weight.value};
  });
}

ingot_status ingot_engine_refit(const ingot_engine* engine, const char* const* names,
                                const ingot_tensor* const* tensors, size_t count) {
  return guard([&] {
    NamedTensors weights;
    for (size_t index = 0; index < count; ++index) {
      const std::string name = given_text(given(names, count, "names")[index], "names");
      const Tensor& value = given(given(tensors, count, "tensors")[index], "tensors").tensor;
      require(weights.emplace(name, value).second, "the weight {} is given twice", quote(name));
    }
    given(engine, "engine").engine.refit(weights);
  });
}

ingot_status ingot_engine_refit_file(const ingot_engine* engine, const char* path) {
  return guard([&] {
    const Engine& target = given(engine, "engine").engine;
    const SharedBytes file = read_file(given_text(path, "path"));
    try {
      refit_from(target, file, folder_of_file(path));
    } catch (const Error& error) {
      throw error.within(quote(path));
    }
  });
}

ingot_status ingot_engine_refit_memory(const ingot_engine* engine, const void* data, size_t size, const char* folder) {
  return guard([&] {
    const SharedBytes file = {nullptr, given(static_cast<const std::byte*>(data), size, "data")};
    refit_from(given(engine, "engine").engine, file, optional_text(folder));
  });
}

ingot_status ingot_engine_without_weights(const ingot_engine* source, ingot_engine** engine) {
  return hand_out(engine, [&] { return given(source, "source").engine.without_weights(); });
}
