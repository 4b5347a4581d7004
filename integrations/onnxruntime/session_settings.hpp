#pragma once

#include "common/device.hpp"
#include "common/settings.hpp"
#include "onnxruntime/host.hpp"

namespace ingot::integrations::ort {

/// What a session's provider options say.
struct SessionSettings {
  SessionSettings(Device device, const OrtSessionOptions* options, const OrtLogger* logger);

  Device device;
  Options::Log log;
  Settings build;
  /// What the path of each cached engine starts with. It is empty if engines are not cached.
  std::string cache_prefix;
  std::optional<Stream> stream;
};

}  // namespace ingot::integrations::ort
