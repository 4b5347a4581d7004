#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/error.hpp"

namespace ingot {

enum class Severity : uint8_t { warning, info, verbose };

/// The kinds of text that a build can show of its work.
enum class Dump : uint8_t { graph, kernel_source, kernel_ptx, kernel_header };

/// Where messages, progress and dumps go. Any callback may be empty. Call it only from the thread that the user called
/// on.
struct Log {
  std::function<void(Severity, const std::string&)> on_message;
  /// Returns false to cancel the work.
  std::function<bool(const std::string& stage, int64_t done, int64_t total)> on_progress;
  /// A kernel's PTX follows its source. No name holds a model's text, except as part of an identifier.
  std::function<void(Dump, const std::string& name, std::string_view contents)> on_dump;

  template <typename... Arguments>
  void write(Severity severity, std::string_view pattern, const Arguments&... arguments) const {
    if (on_message) on_message(severity, text(pattern, arguments...));
  }

  void progress(const std::string& stage, int64_t done, int64_t total) const {
    if (on_progress && !on_progress(stage, done, total)) fail(Fault::cancelled, "cancelled while {}", stage);
  }
};

}  // namespace ingot
