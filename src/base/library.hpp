#pragma once

#include <string>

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

/// The folder of the file that holds Ingot's own code.
std::string own_folder();

}  // namespace ingot
