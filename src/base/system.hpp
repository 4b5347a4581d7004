// Small questions for the operating system. system_posix.cpp and system_windows.cpp each answer for one.
#pragma once

#include <optional>
#include <string>

namespace ingot {

/// Where the user's programs keep what they can make again.
std::optional<std::string> user_cache_folder();

/// How many forks lie between the first caller's process and this one.
int fork_depth();

/// A string of this thread's own, which lasts until the thread ends.
std::string& thread_text();

/// "." for a bare name.
std::string folder_of_file(const std::string& path);

}  // namespace ingot
