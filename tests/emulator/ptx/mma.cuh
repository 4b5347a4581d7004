// The host twin of src/cuda/kernels/ptx/mma.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ingot::emulator {

template <typename T>
constexpr Format format_of = same<T, f16>    ? Format::f16
                             : same<T, bf16> ? Format::bf16
                             : same<T, f32>  ? Format::tf32
                             : same<T, i8>   ? Format::s8
                             : same<T, u8>   ? Format::u8
                                             : Format::e4m3;

/// One lane's registers of an `mma` with N = 8. A row of A takes 16 or 32 bytes.
struct MmaOperands {
  Format format;
  int m, k_bytes;
  void* d;
  u32 a[4], b[2];
};

void mma(const MmaOperands& operands);

}  // namespace ingot::emulator

namespace ptx {

Pack<u32, 4> ldmatrix_x4(u32 address);
Pack<u32, 4> ldmatrix_x4_trans(u32 address);
void stmatrix_x4(u32 address, const Pack<u32, 4>& f);

template <typename A>
void mma_m16n8(Accumulator<A>* d, const Pack<u32, 4>& a, u32 b0, u32 b1) {
  ingot::emulator::mma({ingot::emulator::format_of<A>, 16, 32, d, {a[0], a[1], a[2], a[3]}, {b0, b1}});
}

inline void mma_m16n8k8_f16(f32* d, u32 a0, u32 a1, u32 b) {
  ingot::emulator::mma({ingot::emulator::Format::f16, 16, 16, d, {a0, a1}, {b}});
}

template <typename A>
void mma_m8n8k16(i32* d, u32 a, u32 b) {
  ingot::emulator::mma({ingot::emulator::format_of<A>, 8, 16, d, {a}, {b}});
}

}  // namespace ptx
