#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ingot::cli {

struct ChildOutcome {
  /// What the child sent before it ended.
  std::vector<std::string> messages;
  /// What it threw.
  std::string error;
  /// As "crashed (Segmentation fault)" or "hung for 60 s"; empty if it returned or threw.
  std::string death;
};

using Send = std::function<void(const std::string& message)>;

/// Runs `work` in a copy of this process, so that a library that crashes or hangs takes only that with it. Windows
/// cannot copy a process, so there a thread stands in.
ChildOutcome run_in_child(double timeout_seconds, const std::function<void(const Send&)>& work);

/// Loads a library for good, and returns the file that was opened.
std::string open_library(const std::string& name);

}  // namespace ingot::cli
