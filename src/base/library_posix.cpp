#include "base/library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/file.hpp"

namespace ingot {

Library::Library(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)), path_(name) {
  if (handle_ == nullptr) {
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own
    fail(Fault::device, "{}", reason != nullptr ? reason : "cannot load " + name);
  }
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 && *map->l_name != '\0') {
    path_ = real_path(map->l_name);
  }
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

// The descriptor stays open, since the loader would take a later file with the same name for this one.
std::string private_copy_of_library(const std::string& path) {
  std::error_code error;
  const int copy = open(std::filesystem::temp_directory_path(error).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRWXU);
  const std::string name = text("/proc/self/fd/{}", copy);
  if (copy >= 0 && std::filesystem::copy_file(path, name, std::filesystem::copy_options::overwrite_existing, error))
    return name;
  if (copy >= 0) close(copy);
  fail(Fault::device, "cannot make a temporary copy of {}", path);
}

// The loader's message starts with a path if it found a file.
bool is_absent(const Error& error, const std::string& name) {
  return std::string_view(error.what()).starts_with(name + ':');
}

std::string own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  const auto* address = reinterpret_cast<const void*>(&own_folder);
  const bool found = dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  // The loader has no name for the program itself.
  const std::string file = real_path(found && *map->l_name != '\0' ? map->l_name : "/proc/self/exe");
  return file.substr(0, file.rfind('/'));
}

std::vector<std::string> search_path(const char* variable) {
  std::vector<std::string> folders;
  const std::string list = environment(variable).value_or("") + ':';
  for (size_t start = 0, end = 0; (end = list.find(':', start)) != std::string::npos; start = end + 1) {
    if (list[start] == '/') folders.push_back(list.substr(start, end - start));
  }
  return folders;
}

std::vector<std::string> system_library_folders() {
#if defined(__aarch64__)
  constexpr const char* multiarch = "/usr/lib/aarch64-linux-gnu";
#else
  constexpr const char* multiarch = "/usr/lib/x86_64-linux-gnu";
#endif
  return {multiarch, "/usr/lib64", "/usr/lib", "/usr/lib/wsl/lib"};
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(path.c_str(), nullptr), &std::free);
  return resolved ? resolved.get() : path;
}

}  // namespace ingot
