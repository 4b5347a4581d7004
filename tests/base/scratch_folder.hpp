#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.hpp"
#include "base/file.hpp"

namespace ingot {

/// A folder that lasts as long as this does, and meanwhile holds Ingot's cache.
class ScratchFolder {
 public:
  ScratchFolder() : path_(::testing::TempDir() + "ingot-XXXXXX"), old_cache_(environment(cache_variable)) {
    if (mkdtemp(path_.data()) == nullptr) fail(Fault::file, "cannot make {}", path_);
    setenv(cache_variable, (*this / "cache").c_str(), 1);
  }

  ~ScratchFolder() {
    setenv(cache_variable, old_cache_.value_or("").c_str(), 1);
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  static constexpr const char* cache_variable = "INGOT_CACHE_DIR";

  std::string path_;
  std::optional<std::string> old_cache_;
};

inline std::string read_text(const std::string& path) {
  const SharedBytes file = read_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
}

inline void write_text(const std::string& path, std::string_view contents) {
  write_file(path, [&](const WriteBytes& write) { write(std::as_bytes(std::span(contents))); });
}

/// The message of the Error that `work` throws.
inline std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace ingot
