#include <dlfcn.h>

#include "common/library.hpp"

namespace ingot::integrations {

void* find_symbol(const std::string& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD);
  return handle ? dlsym(handle, name) : nullptr;
}

}  // namespace ingot::integrations
