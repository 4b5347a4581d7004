#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

namespace ingot {
namespace detail {

template <size_t>
struct AnyMember {
  template <typename T>
  operator T() const;  // It stands for a member of any type.
};

template <typename T, size_t... Places>
constexpr size_t count_members(std::index_sequence<Places...> /*places*/) {
  if constexpr (requires { T{AnyMember<Places>{}...}; }) {
    return sizeof...(Places);
  } else {
    return count_members<T>(std::make_index_sequence<sizeof...(Places) - 1>());
  }
}

}  // namespace detail

/// References to the members of a plain struct, in order. With it, a member that is added to a plan is stored too.
template <typename T>
auto members_of(T& value) {
  constexpr size_t most = 12;
  constexpr size_t count = detail::count_members<std::remove_const_t<T>>(std::make_index_sequence<most>());
  if constexpr (count == 1) {
    auto& [a] = value;
    return std::tie(a);
  } else if constexpr (count == 2) {
    auto& [a, b] = value;
    return std::tie(a, b);
  } else if constexpr (count == 3) {
    auto& [a, b, c] = value;
    return std::tie(a, b, c);
  } else if constexpr (count == 4) {
    auto& [a, b, c, d] = value;
    return std::tie(a, b, c, d);
  } else if constexpr (count == 5) {
    auto& [a, b, c, d, e] = value;
    return std::tie(a, b, c, d, e);
  } else if constexpr (count == 6) {
    auto& [a, b, c, d, e, f] = value;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    auto& [a, b, c, d, e, f, g] = value;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    auto& [a, b, c, d, e, f, g, h] = value;
    return std::tie(a, b, c, d, e, f, g, h);
  } else if constexpr (count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = value;
    return std::tie(a, b, c, d, e, f, g, h, i);
  } else if constexpr (count == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (count == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = value;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k, l);
  }
}

}  // namespace ingot
