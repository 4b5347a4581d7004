#include "onnxruntime/engine_cache.hpp"

#include "common/descriptions.hpp"
#include "common/files.hpp"
#include "onnxruntime/digest.hpp"

namespace ingot::integrations::ort {

CachedEngine::CachedEngine(const SessionSettings& session, const std::string& partition_digest) : log_(session.log) {
  if (session.cache_prefix.empty()) return;
  const Device device = session.device;
  const std::string hardware = device.is_gpu() ? nvidia_driver().gpu_names[device.ordinal()] : "cpu";
  const std::string key = text(partition_digest, '\n', version(), '\n', hardware, '\n', session.build.key());
  path_ = text(session.cache_prefix, digest_of(key), ".engine");
}

std::optional<Engine> CachedEngine::load(const Options& options) const {
  if (std::error_code ignored; path_.empty() || !exists(as_path(path_), ignored)) return std::nullopt;
  try {
    Engine engine = Engine::load(path_, options);
    log_(INGOT_LOG_INFO, text("loaded the cached engine ", path_));
    return engine;
  } catch (const Error& error) {
    log_(INGOT_LOG_WARNING, text("the cached engine is built again: ", error.what()));
    return std::nullopt;
  }
}

void CachedEngine::save(const Engine& engine) const {
  if (path_.empty()) return;
  try {
    create_directories(as_path(path_).parent_path());
    engine.save(path_);
    log_(INGOT_LOG_INFO, text("saved the engine as ", path_));
  } catch (const std::runtime_error& error) {
    log_(INGOT_LOG_WARNING, text("the engine is not cached: ", error.what()));
  }
}

}  // namespace ingot::integrations::ort
