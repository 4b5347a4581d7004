// Calls into onnxruntime, and returns to it.
#pragma once

#include <memory>
#include <vector>

#include "common/text.hpp"
#include "onnxruntime/interface.hpp"

namespace ingot::integrations::ort {

inline constexpr uint32_t api_version = 24;
inline constexpr const char* provider_name = "IngotExecutionProvider";

/// Both are set when the library is registered.
inline const OrtApi* api = nullptr;
inline const OrtEpApi* ep_api = nullptr;

template <typename Handle>
using Owned = detail::Owned<Handle>;

inline void check(OrtStatus* status) {
  if (!status) return;
  const Owned<OrtStatus> owned(status, api->ReleaseStatus);
  fail(api->GetErrorMessage(status));
}

/// Calls a function that gives one fact about an object.
template <typename Object, typename Result>
Result get(OrtStatus* (*function)(Object*, Result*), std::type_identity_t<Object*> object) {
  Result result = {};
  check(function(object, &result));
  return result;
}

/// Calls the pair of functions that count and list an object's parts.
template <typename Object, typename Item>
std::vector<Item> list(OrtStatus* (*count)(const Object*, size_t*), OrtStatus* (*fill)(const Object*, Item*, size_t),
                       const Object* object) {
  std::vector<Item> items(get(count, object));
  if (!items.empty()) check(fill(object, items.data(), items.size()));
  return items;
}

/// Turns an exception into a status. It is never ORT_EP_FAIL, on which Python would quietly move the session to the
/// CPU.
template <typename Work>
OrtStatus* guard(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return api->CreateStatus(error.status() == INGOT_ERROR_INVALID ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}

inline Options::Log log_to(const OrtLogger* logger) {
  return [logger](Severity severity, const std::string& message) {
    static constexpr ORTCHAR_T source[] = {'i', 'n', 'g', 'o', 't', 0};
    const OrtLoggingLevel level = severity == INGOT_LOG_WARNING ? ORT_LOGGING_LEVEL_WARNING
                                  : severity == INGOT_LOG_INFO  ? ORT_LOGGING_LEVEL_INFO
                                                                : ORT_LOGGING_LEVEL_VERBOSE;
    check(api->Logger_LogMessage(logger, level, message.c_str(), source, 0, provider_name));
  };
}

}  // namespace ingot::integrations::ort
