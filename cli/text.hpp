#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

/// Out of line, so that fmt's implementation is compiled once.
std::string expand(std::string_view pattern, fmt::format_args values);

template <typename... Values>
std::string text(std::string_view pattern, const Values&... values) {
  return expand(pattern, fmt::make_format_args(values...));
}

/// Ends the command with one message and exit status 1.
template <typename... Values>
[[noreturn]] void fail(std::string_view pattern, const Values&... values) {
  throw std::runtime_error(text(pattern, values...));
}

/// The name with its control characters escaped, so that a model cannot send commands to the terminal.
std::string printable(std::string_view name);
std::string quote(std::string_view name);

std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// As "[1, 3, 224, 224]".
std::string shape_text(const std::vector<int64_t>& shape);
/// As "51.2 MB".
std::string size_text(int64_t bytes);
/// As "1 plan" or "3 plans".
std::string counted(size_t count, std::string_view noun);

}  // namespace ingot::cli
