#include "base/file.hpp"
#include "base/library.hpp"
#include "base/system.hpp"
#include "base/windows.hpp"

namespace ingot {
namespace {

std::string file_of(HMODULE module) {
  return windows::narrow(
      windows::fetch_text([&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); }));
}

}  // namespace

// Windows' usual search takes in the current folder and PATH, where anyone may have left a DLL. So a bare name is
// looked for only in System32, and what a library needs only there and beside it.
Library::Library(const std::string& name) {
  const bool is_bare = name.find_first_of("/\\:") == std::string::npos;
  const std::wstring file = is_bare ? windows::widen(name) : windows::full_path(name);
  DWORD error_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &error_mode);  // A broken DLL would bring up a message box.
  const HMODULE module = LoadLibraryExW(
      file.c_str(), nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32 | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR));
  const DWORD code = GetLastError();
  SetThreadErrorMode(error_mode, nullptr);
  if (module == nullptr) {
    const bool is_missing = code == ERROR_MOD_NOT_FOUND && (is_bare || !is_file(name));
    if (is_missing) fail(Fault::device, "{}: there is no such file{}", name, is_bare ? " in System32" : "");
    fail(Fault::device, "cannot load {}: {}; `ingot doctor FILE` shows what it lacks", name, windows::reason_for(code));
  }
  handle_ = module;
  path_ = file_of(module);
}

void* Library::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

std::string private_copy_of_library(const std::string& path) {
  fail(Fault::device, "Windows cannot delete a copy of {} while it is loaded", path);
}

bool is_absent(const Error& error, const std::string& name) {
  return std::string_view(error.what()).starts_with(name + ':');
}

std::string own_folder() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<const wchar_t*>(&own_folder), &module);
  return folder_of_file(file_of(module));
}

std::string real_path(const std::string& path) {
  return is_file(path) ? windows::narrow(windows::full_path(path)) : path;
}

}  // namespace ingot
