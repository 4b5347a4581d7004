// The command's paths are UTF-8. On Windows std::filesystem takes a plain string for the C locale's, so every path goes
// through these.
#pragma once

#include <filesystem>
#include <string>

namespace ingot::cli {

namespace fs = std::filesystem;

inline fs::path as_path(const std::string& path) { return std::u8string(path.begin(), path.end()); }

inline std::string path_text(const std::u8string& path) { return {path.begin(), path.end()}; }
inline std::string path_text(const fs::path& path) { return path_text(path.u8string()); }

}  // namespace ingot::cli
