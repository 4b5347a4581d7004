#define FMT_HEADER_ONLY
#include "text.hpp"

#include <fmt/format.h>

namespace ingot::cli {

std::string expand(std::string_view pattern, fmt::format_args values) { return fmt::vformat(pattern, values); }

std::string printable(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < 0x20 || code == 0x7f ? text("\\x{:02x}", code) : std::string(1, letter);
  }
  return result;
}

std::string quote(std::string_view name) { return '"' + printable(name) + '"'; }

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::string shape_text(const std::vector<int64_t>& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string size_text(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return text("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return text("{:.1f} MB", size / 1e6);
  if (size >= 1e3) return text("{:.1f} kB", size / 1e3);
  return counted(bytes, "byte");
}

std::string counted(size_t count, std::string_view noun) { return text("{} {}{}", count, noun, count == 1 ? "" : "s"); }

}  // namespace ingot::cli
