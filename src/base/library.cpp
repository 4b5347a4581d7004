#include "base/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <memory>

#include "base/error.hpp"

namespace ingot {
namespace {

std::string real_path(const char* path) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(path, nullptr), &std::free);
  return resolved ? resolved.get() : path;
}

}  // namespace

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

std::string own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  const auto* address = reinterpret_cast<const void*>(&own_folder);
  const bool found = dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  // The loader has no name for the program itself.
  const std::string file = real_path(found && *map->l_name != '\0' ? map->l_name : "/proc/self/exe");
  return file.substr(0, file.rfind('/'));
}

}  // namespace ingot
