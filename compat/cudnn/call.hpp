// The boundary of each entry point: its arguments are logged, and what it throws becomes a status.
#pragma once

#include <initializer_list>
#include <variant>

#include "log.hpp"
#include "names.hpp"

namespace ingot::cudnn {

std::string address_text(const void* address);

/// A parameter, by what the log needs to know of it.
struct Argument {
  struct Enumerator {
    const Enumeration* enumeration;
    int value;
  };

  template <typename T>
  Argument(T given) {
    if constexpr (std::is_enum_v<T>) {
      value = Enumerator{&enumeration_of(given), given};
    } else if constexpr (std::is_same_v<T, int*>) {
      value = static_cast<const void*>(given);  // It is yet to be written, so it is no list to show.
    } else {
      value = given;
    }
  }

  std::variant<int, size_t, double, Enumerator, const void*, const int*, cudnnHandle_t, cudnnTensorDescriptor_t,
               cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t, cudnnPoolingDescriptor_t,
               cudnnActivationDescriptor_t>
      value;
};

class Call {
 public:
  /// `names` lists the arguments, with commas between them.
  Call(const char* function, const char* names, std::initializer_list<Argument> arguments) noexcept;

  template <typename Body>
  cudnnStatus_t operator<<(const Body& body) const noexcept {
    try {
      body();
      return CUDNN_STATUS_SUCCESS;
    } catch (...) {
      return report_exception();
    }
  }

 private:
  cudnnStatus_t report_exception() const noexcept;

  const char* function_;
};

/// The entry point that this thread is in.
const char* current_function();

/// `return INGOT_CALL(parameters...) { body };`
#define INGOT_CALL(...) ::ingot::cudnn::Call(__func__, #__VA_ARGS__, {__VA_ARGS__}) << [&]

}  // namespace ingot::cudnn
