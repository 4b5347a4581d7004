#pragma once

#include <gmock/gmock.h>

#include <ingot/ingot.hpp>

namespace ingot {

inline Options on_cpu() { return std::move(Options().device("cpu")); }

inline std::string failure_of(const std::function<void()>& action, ingot_status status = INGOT_ERROR_INVALID) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  return "no error";
}

}  // namespace ingot
