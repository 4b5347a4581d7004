#pragma once

#include "onnxruntime/session_settings.hpp"

namespace ingot::integrations::ort {

/// The file that keeps one partition's engine from one start to the next. Its name covers the nodes, the weights and
/// the settings, so no change finds an old engine. Trouble with the file is only a warning.
class CachedEngine {
 public:
  CachedEngine(const SessionSettings& session, const std::string& partition_digest);

  std::optional<Engine> load(const Options& options) const;
  void save(const Engine& engine) const;

 private:
  Options::Log log_;
  /// Empty if engines are not cached.
  std::string path_;
};

}  // namespace ingot::integrations::ort
