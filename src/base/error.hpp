#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace ingot {

enum class Fault : uint8_t {
  invalid,      ///< The model, a file's contents or an argument is wrong.
  unsupported,  ///< Valid, but Ingot cannot do it.
  file,         ///< The operating system refused to read or write.
  device,       ///< The GPU, its driver or NVRTC is missing or failed.
  memory,
  cancelled,
  internal,  ///< A bug in Ingot.
};

/// The one exception type. Its message says what was expected, what was found and, where there is one, the cure.
class Error : public std::exception {
 public:
  Error(Fault fault, std::string message) : fault_(fault), message_(std::move(message)) {}

  Fault fault() const { return fault_; }
  const char* what() const noexcept override { return message_.c_str(); }

  /// The same error with "place: " in front, for rethrowing from a layer that knows the node or the file.
  Error within(std::string_view place) const { return {fault_, std::string(place) + ": " + message_}; }

 private:
  Fault fault_;
  std::string message_;
};

template <typename... Arguments>
[[noreturn]] void fail(Fault fault, std::string_view pattern, const Arguments&... arguments) {
  throw Error(fault, text(pattern, arguments...));
}

template <typename... Arguments>
void require(bool condition, std::string_view pattern, const Arguments&... arguments) {
  if (!condition) [[unlikely]] {
    fail(Fault::invalid, pattern, arguments...);
  }
}

}  // namespace ingot
