// The host twin of src/cuda/kernels/ptx/wgmma.cuh.
#pragma once
#include "ptx/mma.cuh"

namespace ingot::emulator {

/// One thread's operands of a `wgmma`. A is in `a_registers`, or else where `a_descriptor` says.
struct WgmmaOperands {
  Format format;
  int n;
  void* d;
  const u32* a_registers;
  u64 a_descriptor, b_descriptor;
  bool b_is_n_major, scale_d;
};

void wgmma(const WgmmaOperands& operands);
void wgmma_wait_group(int pending);

}  // namespace ingot::emulator

namespace ptx {

template <int count>
void setmaxnreg_dec() {}
template <int count>
void setmaxnreg_inc() {}

inline void wgmma_fence() {}
void wgmma_commit_group();

template <int pending>
void wgmma_wait_group() {
  ingot::emulator::wgmma_wait_group(pending);
}

template <typename T>
void fence_operand(T&) {}

template <typename A, int count>
void wgmma_mma_async(Accumulator<A> (&d)[count], u64 a, u64 b, int scale_d) {
  ingot::emulator::wgmma({ingot::emulator::format_of<A>, 2 * count, d, nullptr, a, b, false, scale_d != 0});
}

template <typename A, bool trans_b, int count>
void wgmma_mma_async(f32 (&d)[count], Pack<u32, 4>& a, u64 b, int scale_d) {
  ingot::emulator::wgmma({ingot::emulator::format_of<A>, 2 * count, d, &a[0], 0, b, trans_b, scale_d != 0});
}

}  // namespace ptx
