#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::emulator {

/// What the emulator keeps in the 128 opaque bytes of a CUtensorMap. Axes are listed innermost first.
struct EncodedTensorMap {
  std::byte* address;
  /// Ingot works round a fault of older drivers by clearing a bit here.
  uint64_t unused;
  uint64_t strides[5];
  uint32_t sizes[5];
  /// For im2col, the first two are the channels of a pixel and the number of pixels.
  uint16_t box[5];
  int16_t lower_corner[3];
  int16_t upper_corner[3];
  uint8_t steps[5];
  uint8_t rank;
  /// This is 16 for no swizzle.
  uint8_t swizzle_bytes;
  bool rounds_to_tf32;
  bool im2col;

  int element_bytes() const { return static_cast<int>(strides[0]); }
  int row_bytes() const { return box[0] * element_bytes(); }
};
static_assert(sizeof(EncodedTensorMap) <= 128);

/// TMA and `wgmma` swizzle alike. Bits 4 and up of a shared address, one to three of them, are XORed with bits 7 and
/// up.
inline uint32_t swizzle(uint32_t address, uint32_t swizzle_bytes) {
  return address ^ (address >> 3 & (swizzle_bytes - 16));
}

}  // namespace ingot::emulator
