#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

/// Numbers are left out, or they would convert to a Dim and print as one wherever its `to_string` is in sight.
template <typename T>
concept Described = !std::is_arithmetic_v<T> && requires(const T& value) { to_string(value); };

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ");

namespace detail {

/// Out of line, so that fmt's implementation is compiled once.
std::string format_arguments(std::string_view pattern, fmt::format_args arguments);

template <typename T>
inline constexpr bool is_vector = false;
template <typename T>
inline constexpr bool is_vector<std::vector<T>> = true;

template <typename T>
decltype(auto) printable(const T& value) {
  if constexpr (is_vector<T>) {
    return "[" + join(value) + "]";
  } else if constexpr (Described<T>) {
    return std::string(to_string(value));
  } else {
    return (value);
  }
}

template <typename... Arguments>
std::string format_printable(std::string_view pattern, const Arguments&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

/// fmt's syntax. Also prints vectors, as "[a, b]", and any type that has a `to_string`.
template <typename... Arguments>
std::string text(std::string_view pattern, const Arguments&... arguments) {
  return detail::format_printable(pattern, detail::printable(arguments)...);
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result.append(before).append(text("{}", item));
    before = separator;
  }
  return result;
}

/// A name from a model, in double quotes and with control characters escaped, so that it stays on one line.
std::string quote(std::string_view name);

bool matches_pattern(std::string_view name, std::string_view pattern);

}  // namespace ingot
