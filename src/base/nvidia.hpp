// What NVIDIA's libraries are called on this operating system, and where to look for them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// As "libcuda.so.1".
extern const char* const driver_file_name;
/// What to do about a driver that does not work, and about an NVRTC that lacks its built-in functions.
extern const char* const broken_driver_cure;
extern const char* const lone_nvrtc_cure;

/// Each of these lists paths, or names for the system's own search, in the order in which to try them.
std::vector<std::string> driver_files();
std::vector<std::string> nvrtc_files();
/// The libraries of built-in functions that lie beside an NVRTC.
std::vector<std::string> nvrtc_builtins(const std::string& nvrtc);

/// Whether `nvrtc_files` lists this name without knowing that there is such a file.
bool is_guessed_nvrtc(const std::string& name);

/// The entries of a folder whose names start with `prefix`, the highest versions first.
std::vector<std::string> versions_in(const std::string& folder, std::string_view prefix);

}  // namespace ingot
