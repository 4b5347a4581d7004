#include "onnxruntime/session_settings.hpp"

namespace ingot::integrations::ort {
namespace {

Entries provider_options(const OrtSessionOptions* options) {
  constexpr std::string_view prefix = "ep.ingotexecutionprovider.";
  const Owned<OrtKeyValuePairs> pairs(get(api->GetSessionOptionsConfigEntries, options), api->ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  api->GetKeyValuePairs(pairs.get(), &keys, &values, &count);
  Entries entries;
  for (size_t index = 0; index < count; ++index) {
    if (std::string_view(keys[index]).starts_with(prefix)) entries.set(keys[index] + prefix.size(), values[index]);
  }
  return entries;
}

}  // namespace

SessionSettings::SessionSettings(Device device, const OrtSessionOptions* options, const OrtLogger* logger)
    : device(device), log(log_to(logger)) {
  Entries entries = provider_options(options);
  // onnxruntime chooses the device, but not every way of asking it looks at this option.
  const int64_t wanted = entries.take_number("device_id", device.ordinal());
  if (device.is_gpu() && wanted != device.ordinal()) {
    fail("device_id is ", wanted, ", but the session was given the device ", device.name());
  }

  const std::string own_folder = entries.take("cache_path");
  const std::string folder = entries.take("trt_engine_cache_path", ".");
  const std::string name = entries.take("trt_engine_cache_prefix", "ingot");
  if (entries.take_flag("trt_engine_cache_enable") || !own_folder.empty()) {
    cache_prefix = text(own_folder.empty() ? folder : own_folder, '/', name, '_');
  }
  build = Settings::take_from(entries, folder);

  const bool has_stream = entries.take_flag("has_user_compute_stream");
  if (const int64_t address = entries.take_number("user_compute_stream"); address != 0 || has_stream) {
    stream = reinterpret_cast<Stream>(address);
  }

  for (const auto& [key, value] : entries.left()) {
    log(key.starts_with("trt_") ? INGOT_LOG_INFO : INGOT_LOG_WARNING, text("the option ", quote(key), " is not used"));
  }
}

}  // namespace ingot::integrations::ort
