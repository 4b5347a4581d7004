// Dequantises packed weights into scratch memory, for a GEMM of more tokens than the GEMV suits.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "gemv/config.hpp"

/// The Problem gives the pointers `codes(0)`, `scales(0)`, perhaps `zeros(0)`, and `output`, and the `count()` of
/// weights. A thread takes `width` of them, which share a scale.
template <const PackingConfig& config, typename Problem, int threads, int width>
struct Unpack {
  static constexpr int bits = config.bits;

  static INLINE f32 value_of(u32 code) {
    if constexpr (!config.is_float) {
      return from_8bit(u8(code));
    } else if constexpr (bits == 8) {
      return from_8bit(f8e4m3(code));
    } else {
      return 0x1p14f * widen(f16{u16((code & 8) << 12 | (code & 7) << 9)});
    }
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index index = (Index(block_index(p)) * threads + threadIdx.x) * width;
    if (index >= p.count()) return;
    const auto bytes = load<greater(width * bits / 8, 1)>(p.codes(0) + index / (8 / bits));
    const Index block = index / config.block;
    f32 zero = config.is_float ? 0 : 1 << (bits - 1);
    if constexpr (config.has_zeros) zero = widen(p.zeros(0)[block]);
    const f32 scale = widen(p.scales(0)[block]);
    Pack<Wide<typename Problem::Element>, width> weights;
    EACH(e, width) {
      const u32 code = bits == 8 ? bytes[e] : bytes[e / 2] >> 4 * ((width == 1 ? index : e) % 2) & 15;
      weights[e] = (value_of(code) - zero) * scale;
    }
    store(p.output + index, weights);
  }
};
