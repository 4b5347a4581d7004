#include <algorithm>
#include <array>

#include "api/handles.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

/// In the order of Precision.
constexpr std::array<std::string_view, 5> precision_names = {"model", "fp32", "fp16", "tf32", "bf16"};

ingot_severity public_severity(Severity severity) {
  switch (severity) {
    case Severity::warning: return INGOT_LOG_WARNING;
    case Severity::info: return INGOT_LOG_INFO;
    case Severity::verbose: break;
  }
  return INGOT_LOG_VERBOSE;
}

}  // namespace

std::string_view api::name_of(Precision precision) { return precision_names.at(static_cast<size_t>(precision)); }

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
    const auto found = std::ranges::find(precision_names, given_text(precision, "precision"));
    if (found == precision_names.end()) {
      fail(Fault::unsupported,
           "this release has no precision {}; use fp32, tf32, fp16 or bf16, or leave it to the model",
           quote(precision));
    }
    given(options, "options").build.precision = static_cast<Precision>(found - precision_names.begin());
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

ingot_status ingot_options_set_replan(ingot_options* options, int allowed) {
  return guard([&] { given(options, "options").replan = allowed != 0; });
}

ingot_status ingot_options_set_log_callback(ingot_options* options, ingot_log_callback callback, void* user) {
  return guard([&] {
    given(options, "options").log.on_message = [=](Severity severity, const std::string& message) {
      if (callback) callback(user, public_severity(severity), message.c_str());
    };
  });
}

ingot_status ingot_options_set_progress_callback(ingot_options* options, ingot_progress_callback callback, void* user) {
  return guard([&] {
    given(options, "options").log.on_progress = [=](const std::string& stage, int64_t done, int64_t total) {
      return !callback || callback(user, stage.c_str(), done, total) == 0;
    };
  });
}
