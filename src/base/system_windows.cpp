#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/system.hpp"
#include "base/threads.hpp"
#include "base/windows.hpp"

namespace ingot {

std::wstring windows::widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size, wide.data(), size));
  if (wide.empty() && !text.empty()) fail(Fault::file, "the path {} is not UTF-8", quote(text));
  return wide;
}

std::string windows::narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  const auto size = static_cast<int>(text.size());
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size, nullptr, nullptr));
  return bytes;
}

std::string windows::reason_for(DWORD code) {
  constexpr DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  std::array<wchar_t, 512> buffer = {};
  std::string reason =
      narrow({buffer.data(), FormatMessageW(flags, nullptr, code, 0, buffer.data(), buffer.size(), nullptr)});
  reason.erase(reason.find_last_not_of(". \r\n") + 1);
  return text("{} (error {})", reason, code);
}

bool windows::is_absolute(std::string_view path) {
  const auto is_slash = [&](size_t place) { return path[place] == '/' || path[place] == '\\'; };
  return path.size() > 2 && ((path[1] == ':' && is_slash(2)) || (is_slash(0) && is_slash(1)));
}

std::wstring windows::full_path(const std::string& path) {
  const std::wstring wide = widen(path);
  return fetch_text([&](wchar_t* buffer, DWORD size) { return GetFullPathNameW(wide.c_str(), size, buffer, nullptr); });
}

int usable_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return std::max(std::popcount(own), 1);
}

int fork_depth() { return 0; }

std::optional<std::string> user_cache_folder() { return environment("LOCALAPPDATA"); }

// MinGW frees a thread_local's memory before it runs its destructor, so this one is in a slot of the system's.
std::string& thread_text() {
  struct Slot {
    DWORD index = FlsAlloc([](void* own) { delete static_cast<std::string*>(own); });
    ~Slot() { FlsFree(index); }  // The callback must not outlive the DLL.
  };
  static const Slot slot;
  auto* own = static_cast<std::string*>(FlsGetValue(slot.index));
  if (own == nullptr) FlsSetValue(slot.index, own = new std::string);
  return *own;
}

// A DLL with a C runtime of its own has its own handlers.
void keeping_signal_handlers(const std::function<void()>& work) { work(); }

std::string folder_of_file(const std::string& path) {
  const size_t end = path.find_last_of("/\\:");
  if (end == std::string::npos) return ".";
  return path[end] == ':' ? path.substr(0, end + 1) + '.' : path.substr(0, end == 0 ? 1 : end);
}

std::optional<std::string> environment(const char* name) {
  const std::wstring wide = windows::widen(name);
  const std::wstring value = windows::fetch_text(
      [&](wchar_t* buffer, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), buffer, size); });
  return value.empty() ? std::nullopt : std::optional(windows::narrow(value));
}

}  // namespace ingot
