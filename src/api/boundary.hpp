#pragma once

#include <ingot/ingot.h>

#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"

// The one place where exceptions become status codes, and where a C caller's pointers are checked.
namespace ingot::api {

/// Keeps the message of the exception being handled, for ingot_last_error.
ingot_status report_current_exception() noexcept;

template <typename Body>
ingot_status guard(const Body& body) noexcept {
  try {
    body();
    return INGOT_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <typename T>
T& given(T* pointer, std::string_view parameter) {
  require(pointer != nullptr, "the argument `{}` is NULL", parameter);
  return *pointer;
}

template <typename T>
std::span<T> given(T* items, size_t count, std::string_view parameter) {
  require(items != nullptr || count == 0, "the argument `{}` is NULL, but should have {} entries", parameter, count);
  return {items, count};
}

inline std::string given_text(const char* text, std::string_view parameter) { return &given(text, parameter); }
inline std::string optional_text(const char* text) { return text ? text : ""; }

/// Gives the caller the handle that `make` returns, or NULL if it throws.
template <typename Handle, typename Make>
ingot_status hand_out(Handle** result, const Make& make) noexcept {
  return guard([&] {
    given(result, "result") = nullptr;
    *result = new Handle{make()};
  });
}

}  // namespace ingot::api
