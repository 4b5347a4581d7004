#pragma once

#include "conversion.hpp"

// The interfaces that programs implement, as objects that call their Python methods.
namespace nvinfer1::python {

/// Raises what a callback on this thread raised, once the library has returned.
void raise_from_callbacks();
/// Keeps the exception that is being handled for that, and throws one that the library can log.
[[noreturn]] void pass_through_library();

template <typename Body>
auto in_python(const Body& body) {
  const nb::gil_scoped_acquire gil;
  try {
    return body();
  } catch (...) {
    pass_through_library();
  }
}

template <typename Result = void, typename... Arguments>
Result call_method(nb::handle object, const char* name, const Arguments&... arguments) {
  return in_python([&] {
    const nb::object result = object.attr(name)(to_python(arguments)...);
    Call call = {object, name};
    if constexpr (!std::is_void_v<Result>) return from_python<Result>(result, call);
  });
}

template <typename Interface>
struct Adapted : std::true_type {
  static Interface* adapt(nb::handle object, Call& call);
  static nb::object original(const Interface* adapter);
};

template <>
struct Implemented<ILogger> : Adapted<ILogger> {};
template <>
struct Implemented<IErrorRecorder> : Adapted<IErrorRecorder> {};
template <>
struct Implemented<IGpuAllocator> : Adapted<IGpuAllocator> {};
template <>
struct Implemented<IOutputAllocator> : Adapted<IOutputAllocator> {};
template <>
struct Implemented<IProfiler> : Adapted<IProfiler> {};
template <>
struct Implemented<IProgressMonitor> : Adapted<IProgressMonitor> {};
template <>
struct Implemented<IInt8Calibrator> : Adapted<IInt8Calibrator> {};

}  // namespace nvinfer1::python
