// Calls into Triton, and returns to it.
#pragma once

#include <chrono>
#include <memory>

#include "common/text.hpp"
#include "triton/interface.hpp"

namespace ingot::integrations::triton {

using Failure = std::shared_ptr<TRITONSERVER_Error>;

inline Failure own(TRITONSERVER_Error* error) { return error ? Failure(error, TRITONSERVER_ErrorDelete) : nullptr; }

inline void check(TRITONSERVER_Error* error) {
  if (error) fail(TRITONSERVER_ErrorMessage(own(error).get()));
}

/// Calls a function that gives one fact about an object.
template <typename Object, typename Result>
Result get(TRITONSERVER_Error* (*function)(Object*, Result*), Object* object) {
  Result result = {};
  check(function(object, &result));
  return result;
}

/// Clients retry on these codes, or do not, so they have to say whose fault it was.
inline TRITONSERVER_Error_Code code_of(ingot_status status) {
  switch (status) {
    case INGOT_ERROR_INVALID: return TRITONSERVER_ERROR_INVALID_ARG;
    case INGOT_ERROR_UNSUPPORTED: return TRITONSERVER_ERROR_UNSUPPORTED;
    case INGOT_ERROR_MEMORY: return TRITONSERVER_ERROR_UNAVAILABLE;
    case INGOT_ERROR_CANCELLED: return TRITONSERVER_ERROR_CANCELLED;
    default: return TRITONSERVER_ERROR_INTERNAL;
  }
}

/// Turns an exception into an error, which the caller owns.
template <typename Work>
TRITONSERVER_Error* guard(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return TRITONSERVER_ErrorNew(code_of(error.status()), error.what());
  } catch (const std::exception& error) {
    return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, error.what());
  }
}

inline void log(Severity severity, const std::string& message) {
  const TRITONSERVER_LogLevel level = severity == INGOT_LOG_WARNING ? TRITONSERVER_LOG_WARN
                                      : severity == INGOT_LOG_INFO  ? TRITONSERVER_LOG_INFO
                                                                    : TRITONSERVER_LOG_VERBOSE;
  if (TRITONSERVER_LogIsEnabled(level)) own(TRITONSERVER_LogMessage(level, "ingot", 0, message.c_str()));
}

/// For a call whose failure there is nobody to tell of.
inline void warn_if(TRITONSERVER_Error* error) {
  if (error) log(INGOT_LOG_WARNING, TRITONSERVER_ErrorMessage(own(error).get()));
}

/// In nanoseconds, on the clock of Triton's statistics.
inline uint64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// When a piece of work began and ended, and when the engine's part of it did.
struct Times {
  uint64_t start = now();
  uint64_t compute_start = 0;
  uint64_t compute_end = 0;
  uint64_t end = 0;
};

}  // namespace ingot::integrations::triton
