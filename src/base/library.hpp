#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace ingot {

/// A shared library opened at run time. It is never closed: GPU libraries leave threads and exit handlers behind.
class Library {
 public:
  /// `name` is a path, or a file name for the system's search. Throws Fault::device with the loader's reason.
  explicit Library(const std::string& name);

  /// The file that was really opened.
  const std::string& path() const { return path_; }
  /// Null if the library has no such entry point.
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  std::string path_;
};

/// Gives a name under which the library at `path` loads once more, with its own global variables and locks. It is a
/// temporary copy that ends with the process. Throws where there can be none.
std::string private_copy_of_library(const std::string& path);

/// Whether opening a library by its bare name failed because there is none, and not because it is broken.
bool is_absent(const Error& error, const std::string& name);

/// The folder of the file that holds Ingot's own code.
std::string own_folder();
/// The absolute folders in a variable such as PATH.
std::vector<std::string> search_path(const char* variable);
/// Where distributions put their libraries.
std::vector<std::string> system_library_folders();
/// With every link followed; unchanged if there is no such file.
std::string real_path(const std::string& path);

}  // namespace ingot
