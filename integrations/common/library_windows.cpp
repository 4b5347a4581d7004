#include <windows.h>

#include "common/files.hpp"
#include "common/library.hpp"

namespace ingot::integrations {

void* find_symbol(const std::string& library, const char* name) {
  const HMODULE module = GetModuleHandleW(as_path(library).make_preferred().c_str());
  return module ? reinterpret_cast<void*>(GetProcAddress(module, name)) : nullptr;
}

}  // namespace ingot::integrations
