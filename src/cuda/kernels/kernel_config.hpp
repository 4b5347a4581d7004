// A kernel's config is a plain struct in the config.hpp of its folder. The host fills it in and prints it into the
// generated source, so both sides derive thread counts and shared-memory layouts from the same constexpr functions.
#pragma once

#ifdef __CUDA_ARCH__
#define INGOT_CONFIG(...)
#else
/// Names a config and lists its fields in order, for printing. The structured binding fails to compile if one is left
/// out.
#define INGOT_CONFIG(Type, ...)                   \
  static constexpr const char* type_name = #Type; \
  template <typename Visit>                       \
  auto visit_fields(Visit visit) const {          \
    const auto& [__VA_ARGS__] = *this;            \
    return visit(#__VA_ARGS__, __VA_ARGS__);      \
  }
#endif

namespace ingot::kernels {

template <typename T>
constexpr T ceil_div(T a, int b) {
  return (a + b - 1) / b;
}
constexpr int round_up(int a, int multiple) { return ceil_div(a, multiple) * multiple; }

template <typename T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

constexpr int mbarrier_bytes = 8;

/// Lays out a block's dynamic shared memory. Each `SharedStorage` holds the byte offsets that this hands out.
struct SharedAllocator {
  int bytes = 0;

  constexpr int take(int size) {
    bytes += size;
    return bytes - size;
  }
};

/// A row of a `SwizzledTile` holds 2, 4 or a multiple of 8 chunks of 16 bytes.
constexpr int swizzled_row_bytes(int bytes) { return bytes <= 32 ? 32 : bytes <= 64 ? 64 : round_up(bytes, 128); }

/// Describes a sliding window whose sizes are members of the Problem. A matrix has no spatial axes.
struct WindowConfig {
  int axes = 0;
  bool transposed = false;
  INGOT_CONFIG(WindowConfig, axes, transposed)
};

}  // namespace ingot::kernels
