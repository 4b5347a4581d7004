#include <algorithm>
#include <cmath>
#include <limits>

#include "api/dump_folder.hpp"
#include "api/handles.hpp"
#include "engine/accuracy/calibration_cache.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

AccuracyOptions& accuracy_of(ingot_options* options) { return given(options, "options").build.accuracy; }

std::vector<Tensor> read_batch(ingot_sample_callback callback, void* user, int64_t batch, size_t input_count) {
  std::vector<const ingot_tensor*> inputs(input_count);
  if (callback(user, batch, inputs.data(), input_count) != 0) fail(Fault::cancelled, "cancelled while reading samples");
  std::vector<Tensor> tensors;
  for (const ingot_tensor* input : inputs) {
    if (input) tensors.push_back(input->tensor);
  }
  require(tensors.empty() || tensors.size() == input_count, "sample batch {} has only {} of the network's {} inputs",
          batch, tensors.size(), input_count);
  return tensors;
}

ingot_severity public_severity(Severity severity) {
  switch (severity) {
    case Severity::warning: return INGOT_LOG_WARNING;
    case Severity::info: return INGOT_LOG_INFO;
    case Severity::verbose: break;
  }
  return INGOT_LOG_VERBOSE;
}

}  // namespace

ingot_status ingot_options_create(ingot_options** options) {
  return hand_out(options, [] { return BuildOptions(); });
}

void ingot_options_destroy(ingot_options* options) { delete options; }

ingot_status ingot_options_set_device(ingot_options* options, const char* device) {
  return guard([&] { given(options, "options").build.device.name = given_text(device, "device"); });
}

ingot_status ingot_options_set_threads(ingot_options* options, int32_t threads) {
  return guard([&] {
    constexpr int32_t most_threads = 1024;
    require(threads >= 0 && threads <= most_threads, "cannot use {} threads; expected 1 to {}, or 0 for one per core",
            threads, most_threads);
    given(options, "options").build.device.threads = threads;
  });
}

ingot_status ingot_options_set_precision(ingot_options* options, const char* precision) {
  return guard([&] {
    const std::optional<Precision> found = precision_named(given_text(precision, "precision"));
    if (!found) {
      fail(Fault::unsupported,
           "this release has no precision {}; use fp32, tf32, fp16, bf16, int8 or fp8, or leave it to the model",
           quote(precision));
    }
    given(options, "options").build.precision = *found;
  });
}

ingot_status ingot_options_set_tuning(ingot_options* options, const char* tuning) {
  return guard([&] {
    const std::map<std::string, Tuning> choices = {
        {"none", Tuning::none}, {"quick", Tuning::quick}, {"full", Tuning::full}};
    const auto found = choices.find(given_text(tuning, "tuning"));
    require(found != choices.end(), "tuning cannot be {}: choose none, quick or full", quote(tuning));
    given(options, "options").build.tuning = found->second;
  });
}

ingot_status ingot_options_set_weights(ingot_options* options, const char* weights) {
  return guard([&] {
    const std::map<std::string, std::optional<Encoding>> choices = {
        {"model", std::nullopt}, {"int4", Encoding::int4}, {"int8", Encoding::int8}, {"fp8", Encoding::fp8}};
    const auto found = choices.find(given_text(weights, "weights"));
    require(found != choices.end(), "weights cannot be {}: choose int4, int8 or fp8, or leave them to the model",
            quote(weights));
    accuracy_of(options).weights = found->second;
  });
}

ingot_status ingot_options_add_target(ingot_options* options, const char* target) {
  return guard([&] { given(options, "options").build.targets.push_back(given_text(target, "target")); });
}

ingot_status ingot_options_set_shape(ingot_options* options, size_t plan, const char* input, const int64_t* shape,
                                     size_t rank) {
  return guard([&] {
    std::vector<NamedShapes>& plans = given(options, "options").build.shapes;
    const std::string name = given_text(input, "input");
    const Ints sizes = given_shape(shape, rank);
    require(plan <= plans.size(), "cannot set a shape of plan {} before one of plan {}", plan, plans.size());
    if (plan == plans.size()) plans.emplace_back();
    plans[plan][name] = sizes;
  });
}

ingot_status ingot_options_set_memory_limit(ingot_options* options, size_t bytes) {
  return guard([&] {
    given(options, "options").build.device.memory.limit = static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX));
  });
}

ingot_status ingot_options_set_allocator(ingot_options* options, ingot_allocate_callback allocate,
                                         ingot_release_callback release, void* user) {
  return guard([&] {
    MemoryOptions& memory = given(options, "options").build.device.memory;
    require((allocate == nullptr) == (release == nullptr), "an allocator needs both functions, or neither");
    memory = {memory.limit};
    if (allocate == nullptr) return;
    memory.allocate = [=](int64_t bytes) { return allocate(user, bytes); };
    memory.release = [=](void* block, int64_t bytes) { release(user, block, bytes); };
  });
}

ingot_status ingot_options_set_note(ingot_options* options, const char* note) {
  return guard([&] { given(options, "options").build.note = given_text(note, "note"); });
}

ingot_status ingot_options_set_replan(ingot_options* options, int allowed) {
  return guard([&] { given(options, "options").replan = allowed != 0; });
}

std::function<void(Severity, const std::string&)> api::log_through(ingot_log_callback callback, void* user) {
  return [=](Severity severity, const std::string& message) {
    if (callback) callback(user, public_severity(severity), message.c_str());
  };
}

ingot_status ingot_options_set_log_callback(ingot_options* options, ingot_log_callback callback, void* user) {
  return guard([&] { given(options, "options").log.on_message = log_through(callback, user); });
}

ingot_status ingot_options_set_progress_callback(ingot_options* options, ingot_progress_callback callback, void* user) {
  return guard([&] {
    given(options, "options").log.on_progress = [=](const std::string& stage, int64_t done, int64_t total) {
      return !callback || callback(user, stage.c_str(), done, total) == 0;
    };
  });
}

ingot_status ingot_options_set_samples(ingot_options* options, ingot_sample_callback callback, void* user,
                                       int64_t batch_count) {
  return guard([&] {
    require(batch_count >= 0, "the number of batches must not be negative, but is {}", batch_count);
    Samples& samples = accuracy_of(options).samples = {{}, batch_count};
    if (!callback) return;
    samples.read = [=](int64_t batch, size_t input_count) { return read_batch(callback, user, batch, input_count); };
  });
}

ingot_status ingot_options_set_calibration_method(ingot_options* options, const char* method) {
  return guard([&] { accuracy_of(options).method = parse_calibration_method(given_text(method, "method")); });
}

ingot_status ingot_options_set_calibration_cache(ingot_options* options, const void* text, size_t size) {
  return guard([&] {
    const std::string_view cache(given(static_cast<const char*>(text), size, "text").data(), size);
    accuracy_of(options).cache = cache.empty() ? std::nullopt : std::optional(read_calibration_cache(cache));
  });
}

ingot_status ingot_options_set_range(ingot_options* options, const char* tensor, double range) {
  return guard([&] {
    require(range >= 0 && range <= std::numeric_limits<float>::max(),
            "a range must be finite in FP32 and not negative, but is {}", range);
    if (tensor) {
      accuracy_of(options).ranges[tensor] = range;
    } else {
      accuracy_of(options).default_range = range;
    }
  });
}

ingot_status ingot_options_pin_precision(ingot_options* options, const char* pattern, const char* precision) {
  return guard([&] {
    const Precision found = precision_named(given_text(precision, "precision")).value_or(Precision::model);
    require(found != Precision::model && found != Precision::tf32,
            "layers cannot be pinned to {}: choose fp32, fp16, bf16, int8 or fp8", quote(precision));
    accuracy_of(options).pins.push_back({given_text(pattern, "pattern"), found});
  });
}

ingot_status ingot_options_set_dump_folder(ingot_options* options, const char* path) {
  return guard([&] {
    auto& on_dump = given(options, "options").log.on_dump = nullptr;
    if (path != nullptr && *path != '\0') on_dump = DumpFolder(path);
  });
}

ingot_status ingot_options_set_max_rewrites(ingot_options* options, int64_t count) {
  return guard(
      [&] { given(options, "options").build.debug.max_rewrites = count < 0 ? std::nullopt : std::optional(count); });
}

ingot_status ingot_options_set_tactics(ingot_options* options, const char* pattern) {
  return guard([&] { given(options, "options").build.debug.tactics = given_text(pattern, "pattern"); });
}

ingot_status ingot_options_set_max_error(ingot_options* options, double error) {
  return guard([&] {
    require(std::isfinite(error) && error >= 0, "the most error must be finite and not negative, but is {}", error);
    accuracy_of(options).max_error = error;
  });
}
