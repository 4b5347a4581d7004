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
  /// This is the greatest `key_of` any number that was rounded to f16.
  i32 peak = 0;

  /// Positive numbers keep their order, while an infinity or a NaN, which is the model's own, carries into the sign. On
  /// sm_90 the addition and the maximum are one instruction.
  static INLINE i32 key_of(f32 x) { return i32(__float_as_uint(x) + 0x00800000); }

  INLINE i64 check_index(i64 index, i64 size) {
    if (index < -size || index >= size) {
      has_bad_index = true;
      bad_index = index;
      axis_size = u32(size);
    }
    return index;
  }

  template <int N>
  INLINE void check_upward_overflow(const Pack<f32, N>& x) {
    EACH(e, N) peak = greater(peak, key_of(x[e]));
  }

  template <int N>
  INLINE void check_overflow(Pack<f32, N> x) {
    // An infinity would hide its neighbours, so it becomes a NaN, which `fmaxf` passes over.
    EACH(e, N) x[e] = fabsf(N > 1 ? fmaf(x[e], 0, x[e]) : x[e]);
    EACH(e, N - 1) x[0] = fmaxf(x[0], x[e + 1]);
    peak = greater(peak, key_of(x[0]));
  }

  /// The first kernel to fail keeps the status, since its garbage may well make later ones fail.
  INLINE void report(RunStatus* status, u32 work_id) const {
    constexpr f32 rounds_to_infinity = 65520;
    const bool overflows = peak >= key_of(rounds_to_infinity);
    if ((!overflows && !has_bad_index) || status == nullptr || *static_cast<volatile u32*>(&status->code) != 0) return;
    const RunStatus failure = {bad_index, axis_size, work_id << 2 | (has_bad_index ? 1 : 2)};
    *reinterpret_cast<uint4*>(status) = bit_cast<uint4>(failure);
  }
};
