#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "cuda/runtime/driver_api.hpp"
#include "ingot/ingot.hpp"

// CUDA calls for the clients of Ingot that hold streams or GPU memory of their own. They go to the driver that libingot
// chose.
namespace ingot::cuda {

/// Throws, with the cure, if no driver works.
inline const DriverApi& client_driver() {
  static const DriverApi api = [] {
    DriverApi found;
#define INGOT_FIND(need, symbol, ...) \
  detail::check(ingot_system_find_driver_function(#symbol, reinterpret_cast<void**>(&found.symbol)));
    INGOT_DRIVER_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
    return found;
  }();
  return api;
}

template <typename... Parameters>
using DriverFunction = Status (*DriverApi::*)(Parameters...);

template <typename Function>
std::string name_of_function(Function function) {
#define INGOT_NAME(need, symbol, ...)                                     \
  if constexpr (std::is_same_v<Function, decltype(&DriverApi::symbol)>) { \
    if (function == &DriverApi::symbol) return #symbol;                   \
  }
  INGOT_DRIVER_FUNCTIONS(INGOT_NAME)
#undef INGOT_NAME
  return {};
}

/// Throws if the call fails.
template <typename... Parameters>
void call(DriverFunction<Parameters...> function, std::type_identity_t<Parameters>... arguments) {
  const DriverApi& driver = client_driver();
  if (driver.*function == nullptr)
    throw Error(INGOT_ERROR_DEVICE, "the NVIDIA driver lacks " + name_of_function(function) + ": install 460 or later");
  const Status status = (driver.*function)(arguments...);
  if (status == Status::success) return;
  const char* reason = nullptr;
  driver.cuGetErrorString(status, &reason);
  throw Error(status == Status::out_of_memory ? INGOT_ERROR_MEMORY : INGOT_ERROR_DEVICE,
              name_of_function(function) + " failed: " + (reason != nullptr ? reason : "unknown error") + " (" +
                  std::to_string(static_cast<int>(status)) + ')');
}

/// A GPU's primary context, which the CUDA runtime and libingot use too. Copies share it.
class PrimaryContext {
 public:
  /// Makes the context current for its lifetime.
  class Scope {
   public:
    explicit Scope(const PrimaryContext& context) { cuda::call(&DriverApi::cuCtxPushCurrent_v2, context.handle()); }
    ~Scope() {
      Handle popped = nullptr;
      client_driver().cuCtxPopCurrent_v2(&popped);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  explicit PrimaryContext(int ordinal) : ordinal_(ordinal) {
    int device = 0;
    Handle context = nullptr;
    cuda::call(&DriverApi::cuDeviceGet, &device, ordinal);
    cuda::call(&DriverApi::cuDevicePrimaryCtxRetain, &context, device);
    context_ = {context, [device](Handle) { client_driver().cuDevicePrimaryCtxRelease_v2(device); }};
  }

  /// Opens the GPU that this thread's CUDA calls go to. With no context yet, CUDA starts on the first.
  static PrimaryContext current() {
    const auto get_device = client_driver().cuCtxGetDevice;
    int ordinal = 0;
    return PrimaryContext(get_device != nullptr && get_device(&ordinal) == Status::success ? ordinal : 0);
  }

  int ordinal() const { return ordinal_; }
  Handle handle() const { return context_.get(); }

  template <typename... Parameters>
  void call(DriverFunction<Parameters...> function, std::type_identity_t<Parameters>... arguments) const {
    const Scope scope(*this);
    cuda::call(function, arguments...);
  }

  /// Makes a stream, an event, a pool or memory, which keeps the context alive.
  template <typename... Parameters>
  std::shared_ptr<void> make(DriverFunction<Handle*, Parameters...> create, DriverFunction<Handle> destroy,
                             std::type_identity_t<Parameters>... arguments) const {
    Handle made = nullptr;
    call(create, &made, arguments...);
    return {made, [context = context_, destroy](Handle owned) {
              const DriverApi& driver = client_driver();
              Handle current = context.get();
              if (driver.cuCtxPushCurrent_v2(current) != Status::success) return;
              (driver.*destroy)(owned);
              driver.cuCtxPopCurrent_v2(&current);
            }};
  }

  std::shared_ptr<void> allocate(size_t bytes) const {
    return make(&DriverApi::cuMemAlloc_v2, &DriverApi::cuMemFree_v2, std::max<size_t>(bytes, 1));
  }
  std::shared_ptr<void> allocate_pinned(size_t bytes) const {
    return make(&DriverApi::cuMemAllocHost_v2, &DriverApi::cuMemFreeHost, std::max<size_t>(bytes, 1));
  }

 private:
  int ordinal_;
  std::shared_ptr<void> context_;
};

}  // namespace ingot::cuda
