#include "callbacks.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace nvinfer1::python {
namespace {

thread_local std::exception_ptr raised_in_callback;

/// For where the library cannot take an exception. The program still gets it.
template <typename Result, typename Body>
Result quietly(Result on_failure, const Body& body) noexcept {
  try {
    return body();
  } catch (const std::runtime_error&) {
    return on_failure;
  }
}

template <typename... Arguments>
void notify(nb::handle object, const char* name, const Arguments&... arguments) noexcept {
  quietly(false, [&] { return call_method(object, name, arguments...), true; });
}

template <typename Interface>
struct Adapter;

template <>
struct Adapter<ILogger> final : ILogger {
  void log(Severity severity, const char* message) override { notify(object, "log", severity, message); }

  nb::handle object;
};

/// The library only reports to it.
template <>
struct Adapter<IErrorRecorder> final : IErrorRecorder {
  bool reportError(ErrorCode code, ErrorDesc text) override {
    return notify(object, "report_error", code, text), false;
  }
  int32_t getNbErrors() const override { return call_method<int32_t>(object, "num_errors"); }
  ErrorCode getErrorCode(int32_t index) const override {
    return call_method<ErrorCode>(object, "get_error_code", index);
  }
  ErrorDesc getErrorDesc(int32_t index) const override {
    return in_python([&] { return (description = nb::str(object.attr("get_error_desc")(index)).c_str()).c_str(); });
  }
  bool hasOverflowed() const override { return call_method<bool>(object, "has_overflowed"); }
  void clear() override { notify(object, "clear"); }
  RefCount incRefCount() override { return 1; }
  RefCount decRefCount() override { return 1; }

  nb::handle object;
  mutable std::string description;
};

template <>
struct Adapter<IGpuAllocator> final : IGpuAllocator {
  void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) override {
    return quietly<void*>(nullptr, [&] { return call_method<void*>(object, "allocate", size, alignment, flags); });
  }
  bool deallocate(void* memory) override { return notify(object, "deallocate", memory), true; }

  nb::handle object;
};

template <>
struct Adapter<IOutputAllocator> final : IOutputAllocator {
  void* reallocateOutputAsync(const char* name, void* memory, uint64_t size, uint64_t alignment,
                              cudaStream_t stream) override {
    return call_method<void*>(object, "reallocate_output_async", name, memory, size, alignment, stream);
  }
  void notifyShape(const char* name, const Dims& dims) override { call_method(object, "notify_shape", name, dims); }

  nb::handle object;
};

template <>
struct Adapter<IProfiler> final : IProfiler {
  void reportLayerTime(const char* name, float milliseconds) override {
    call_method(object, "report_layer_time", name, milliseconds);
  }

  nb::handle object;
};

template <>
struct Adapter<IProgressMonitor> final : IProgressMonitor {
  void phaseStart(const char* phase, const char* parent, int32_t steps) override {
    call_method(object, "phase_start", phase, parent, steps);
  }
  bool stepComplete(const char* phase, int32_t step) override {
    return call_method<bool>(object, "step_complete", phase, step);
  }
  void phaseFinish(const char* phase) override { notify(object, "phase_finish", phase); }

  nb::handle object;
};

template <>
struct Adapter<IInt8Calibrator> final : IInt8Calibrator {
  CalibrationAlgoType getAlgorithm() override { return call_method<CalibrationAlgoType>(object, "get_algorithm"); }
  int32_t getBatchSize() const override { return call_method<int32_t>(object, "get_batch_size"); }

  bool getBatch(void* bindings[], const char* names[], int32_t count) override {
    return in_python([&] {
      const nb::object batch = object.attr("_next_batch")(to_python(std::vector(names, names + count)));
      for (const nb::handle address : batch) *bindings++ = address_from(address);
      return nb::len(batch) > 0;
    });
  }

  const void* readCalibrationCache(size_t& size) override {
    in_python([&] {
      Call call;
      const nb::object given = object.attr("read_calibration_cache")();
      const Bytes bytes = bytes_from(nb::isinstance<nb::str>(given) ? given.attr("encode")() : given, call);
      cache.assign(static_cast<const char*>(bytes.data), bytes.size);
    });
    size = cache.size();
    return cache.data();
  }

  void writeCalibrationCache(const void* text, size_t size) override {
    in_python([&] { object.attr("write_calibration_cache")(nb::builtins()["memoryview"](nb::bytes(text, size))); });
  }

  nb::handle object;
  std::string cache;
};

}  // namespace

void raise_from_callbacks() {
  if (raised_in_callback) std::rethrow_exception(std::exchange(raised_in_callback, nullptr));
}

void pass_through_library() {
  if (!raised_in_callback) raised_in_callback = std::current_exception();
  try {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(error.what());
  }
}

template <typename Interface>
Interface* Adapted<Interface>::adapt(nb::handle object, Call& call) {
  // The library passes these three on to the objects that it makes, and uses an allocator even as those end.
  constexpr bool lasts_for_good = std::is_same_v<Interface, ILogger> || std::is_same_v<Interface, IErrorRecorder> ||
                                  std::is_same_v<Interface, IGpuAllocator>;
  if constexpr (lasts_for_good) {
    static auto& all = *new std::unordered_map<PyObject*, Adapter<Interface>>;
    const auto [entry, is_new] = all.try_emplace(object.ptr());
    if (is_new) entry->second.object = object.inc_ref();
    return &entry->second;
  } else {
    auto* adapter = new Adapter<Interface>;
    adapter->object = object;
    const nb::capsule ownership(adapter, [](void* owned) noexcept { delete static_cast<Adapter<Interface>*>(owned); });
    call.keep(nb::make_tuple(call.name, call.subject), nb::make_tuple(object, ownership));
    return adapter;
  }
}

template <typename Interface>
nb::object Adapted<Interface>::original(const Interface* adapter) {
  return nb::borrow(static_cast<const Adapter<Interface>*>(adapter)->object);
}

template struct Adapted<ILogger>;
template struct Adapted<IErrorRecorder>;
template struct Adapted<IGpuAllocator>;
template struct Adapted<IOutputAllocator>;
template struct Adapted<IProfiler>;
template struct Adapted<IProgressMonitor>;
template struct Adapted<IInt8Calibrator>;

}  // namespace nvinfer1::python
