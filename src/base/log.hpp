#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/error.hpp"

namespace ingot {

enum class Severity : uint8_t { warning, info, verbose };

/// Where messages and progress go. Either callback may be empty. Call it only from the thread that the user called on.
struct Log {
  std::function<void(Severity, const std::string&)> on_message;
  /// Returns false to cancel the work.
  std::function<bool(const std::string& stage, int64_t done, int64_t total)> on_progress;

  template <typename... Arguments>
  void write(Severity severity, std::string_view pattern, const Arguments&... arguments) const {
    if (on_message) on_message(severity, text(pattern, arguments...));
  }

  void progress(const std::string& stage, int64_t done, int64_t total) const {
    if (on_progress && !on_progress(stage, done, total)) fail(Fault::cancelled, "cancelled while {}", stage);
  }
};

}  // namespace ingot
