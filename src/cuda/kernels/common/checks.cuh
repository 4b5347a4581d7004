// The faults that only a tensor's elements can show. A thread notes them in registers while it works, with no branch
// and no store, and reports once, at its end.
#pragma once
#include "common/pack.cuh"

/// This mirrors RunStatus in plan/run_status.hpp.
struct alignas(16) RunStatus {
  i64 index;
  u32 size;
  u32 code;
};

struct Checks {
  bool has_bad_index = false;
  i64 bad_index = 0;
  u32 axis_size = 0;
  /// This is the largest magnitude that was rounded to f16.
  f32 peak = 0;

  INLINE i64 check_index(i64 index, i64 size) {
    if (index < -size || index >= size) {
      has_bad_index = true;
      bad_index = index;
      axis_size = u32(size);
    }
    return index;
  }

  /// An infinity, which is the model's own, would hide the thread's other numbers. So where there may be one, it
  /// becomes a NaN, which `fmaxf` passes over.
  template <bool may_be_infinite, bool only_upward, int N>
  INLINE void check_overflow(Pack<f32, N> x) {
    EACH(e, N) {
      if (!only_upward) x[e] = fabsf(x[e]);
      if (may_be_infinite) x[e] = fmaf(x[e], 0, x[e]);
    }
    // Only the last maximum waits for the one of the call before.
    EACH(e, N - 1) x[0] = fmaxf(x[0], x[e + 1]);
    peak = fmaxf(peak, x[0]);
  }

  /// The first kernel to fail keeps the status, since its garbage may well make later ones fail.
  INLINE void report(RunStatus* status, u32 work_id) const {
    constexpr f32 rounds_to_infinity = 65520;
    const bool overflows = peak >= rounds_to_infinity && peak < infinity();
    if ((!overflows && !has_bad_index) || status == nullptr || *static_cast<volatile u32*>(&status->code) != 0) return;
    const RunStatus failure = {bad_index, axis_size, work_id << 2 | (has_bad_index ? 1 : 2)};
    *reinterpret_cast<uint4*>(status) = bit_cast<uint4>(failure);
  }
};
