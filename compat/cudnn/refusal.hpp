#pragma once

#include <cudnn.h>

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace ingot::cudnn {

using Ints = std::vector<int64_t>;

inline std::ostream& operator<<(std::ostream& stream, const Ints& numbers) {
  stream << '[';
  for (size_t i = 0; i < numbers.size(); ++i) stream << (i > 0 ? "," : "") << numbers[i];
  return stream << ']';
}

template <typename... Parts>
std::string joined(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

/// Ends a call with a status. The message is for the log and for cudnnGetLastErrorString.
struct Refusal : std::runtime_error {
  Refusal(cudnnStatus_t code, const std::string& message) : std::runtime_error(message), status(code) {}
  cudnnStatus_t status;
};

template <typename... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) throw Refusal(CUDNN_STATUS_BAD_PARAM, joined(message...));
}

template <typename... Parts>
void require_support(bool condition, const Parts&... message) {
  if (!condition) throw Refusal(CUDNN_STATUS_NOT_SUPPORTED, joined(message...));
}

template <typename T>
T& given(T* pointer, const char* name) {
  require(pointer != nullptr, name, " is null");
  return *pointer;
}

/// What a pointer parameter points to. A null one is refused by its name.
#define INGOT_GIVEN(parameter) ::ingot::cudnn::given(parameter, #parameter)

}  // namespace ingot::cudnn
