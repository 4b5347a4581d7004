#pragma once

#include <filesystem>
#include <string>

// Paths are UTF-8, which on Windows std::filesystem has to be told.
namespace ingot::integrations {

inline std::filesystem::path as_path(const std::string& path) { return std::u8string(path.begin(), path.end()); }

}  // namespace ingot::integrations
