// Small questions for the operating system. system_posix.cpp and system_windows.cpp each answer for one.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace ingot {

/// Where the user's programs keep what they can make again.
std::optional<std::string> user_cache_folder();

/// How many forks lie between the first caller's process and this one.
int fork_depth();

/// A string of this thread's own, which lasts until the thread ends.
std::string& thread_text();

/// Calls `work`, and then puts back the handlers of SIGINT and SIGTERM, with their flags. Such calls take turns, so
/// that none saves a handler that another's work has set.
void keeping_signal_handlers(const std::function<void()>& work);

/// "." for a bare name.
std::string folder_of_file(const std::string& path);

}  // namespace ingot
