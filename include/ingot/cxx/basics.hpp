// Errors, ownership and types. Programs include <ingot/ingot.hpp>.
#ifndef INGOT_CXX_BASICS_HPP
#define INGOT_CXX_BASICS_HPP

#include <ingot/ingot.h>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace ingot {
inline namespace v1 {

using DataType = ingot_dtype;
using Severity = ingot_severity;
using Shape = std::vector<int64_t>;

class Error : public std::runtime_error {
 public:
  Error(ingot_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  ingot_status status() const { return status_; }

 private:
  ingot_status status_;
};

namespace detail {

template <typename T>
T& per_thread() {
#ifdef __MINGW32__
  // MinGW frees a thread_local's memory before it runs its destructor, so this one is never destroyed.
  alignas(T) static thread_local unsigned char memory[sizeof(T)];
  static thread_local T& value = *new (memory) T();
#else
  static thread_local T value;
#endif
  return value;
}

/// What a callback threw. It cannot cross the C interface, so it waits here until the library returns.
inline std::exception_ptr& pending_exception() { return per_thread<std::exception_ptr>(); }

template <typename Result, typename Callback>
Result guarded(Result on_exception, const Callback& callback) {
  try {
    return pending_exception() ? on_exception : callback();
  } catch (...) {
    pending_exception() = std::current_exception();
    return on_exception;
  }
}

inline void check(ingot_status status) {
  std::exception_ptr exception;
  std::swap(exception, pending_exception());
  if (exception) std::rethrow_exception(exception);
  if (status != INGOT_OK) throw Error(status, ingot_last_error());
}

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Calls a function whose last parameter receives a new handle.
template <typename Handle, typename Function, typename... Arguments>
Owned<Handle> make(void (*destroy)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  const ingot_status status = function(arguments..., &handle);
  Owned<Handle> owned(handle, destroy);
  check(status);
  return owned;
}

template <typename Function, typename... Arguments>
std::string make_string(Function function, Arguments... arguments) {
  const Owned<ingot_buffer> buffer = make(ingot_buffer_destroy, function, arguments...);
  return {ingot_buffer_data(buffer.get()), ingot_buffer_size(buffer.get())};
}

template <typename Wrapper>
auto handles(const std::vector<Wrapper>& wrappers) -> std::vector<decltype(wrappers[0].handle())> {
  std::vector<decltype(wrappers[0].handle())> result;
  result.reserve(wrappers.size());
  for (const Wrapper& wrapper : wrappers) result.push_back(wrapper.handle());
  return result;
}

template <typename T>
constexpr DataType by_size(DataType one, DataType two, DataType four, DataType eight) {
  return sizeof(T) == 1 ? one : sizeof(T) == 2 ? two : sizeof(T) == 4 ? four : eight;
}

}  // namespace detail

template <typename T>
constexpr DataType type_of() {
  static_assert(std::is_arithmetic<T>::value && sizeof(T) <= 8, "a tensor holds numbers of at most 64 bits");
  return std::is_same<T, bool>::value       ? static_cast<DataType>(INGOT_BOOL)
         : std::is_floating_point<T>::value ? detail::by_size<T>(0, INGOT_FLOAT16, INGOT_FLOAT32, INGOT_FLOAT64)
         : std::is_signed<T>::value         ? detail::by_size<T>(INGOT_INT8, INGOT_INT16, INGOT_INT32, INGOT_INT64)
                                            : detail::by_size<T>(INGOT_UINT8, INGOT_UINT16, INGOT_UINT32, INGOT_UINT64);
}

inline std::string type_name(DataType type) {
  const char* name = ingot_dtype_name(type);
  return name ? name : "unknown";
}

inline std::string version() { return ingot_version(); }

inline bool is_engine_file(const std::string& path) {
  ingot_file_kind kind = 0;
  detail::check(ingot_identify_file(path.c_str(), &kind));
  return kind == INGOT_FILE_ENGINE;
}

}  // namespace v1
}  // namespace ingot

#endif
