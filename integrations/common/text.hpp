#pragma once

#include <ingot/ingot.hpp>
#include <sstream>
#include <string>

namespace ingot::integrations {

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// For a mistake in a model, a setting or a request.
template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(INGOT_ERROR_INVALID, text(parts...));
}

inline std::string quote(std::string_view name) { return text('"', name, '"'); }

/// As "[1, 3, -1]".
inline std::string shape_text(const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += text(sizes.empty() ? "" : ", ", size);
  return text('[', sizes, ']');
}

}  // namespace ingot::integrations
