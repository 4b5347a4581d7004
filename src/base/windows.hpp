// For the files NAME_windows.cpp alone. They use the wide functions, since a DLL cannot choose its host's code page.
#pragma once

#include <windows.h>

#include <string>
#include <string_view>

namespace ingot::windows {

/// Between UTF-8 and UTF-16.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// The system's message for an error code.
std::string reason_for(DWORD code);

bool is_absolute(std::string_view path);
/// From the root, and with backslashes.
std::wstring full_path(const std::string& path);

/// Calls `fill(buffer, size)` until the buffer is large enough. It returns the length, or at least `size` for more.
template <typename Fill>
std::wstring fetch_text(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace ingot::windows
