#include "emulator/ptx/tensor_cores.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "graph/half.hpp"

namespace ingot::emulator {
namespace {

template <typename Bits, typename Convert>
void decode_each(const void* from, int bytes, float* to, int stride, Convert convert) {
  for (int i = 0; i < bytes / static_cast<int>(sizeof(Bits)); ++i) {
    Bits bits;
    std::memcpy(&bits, static_cast<const std::byte*>(from) + i * sizeof(Bits), sizeof(Bits));
    to[i * stride] = convert(bits);
  }
}

const std::array<float, 256> e4m3_values = [] {
  std::array<float, 256> values;
  for (int bits = 0; bits < 256; ++bits) values[bits] = from_small_float(DType::f8e4m3, bits);
  return values;
}();

template <typename Accumulator, typename Term>
void accumulate_as(const float* product, int m, int n, int lane, Accumulator* d) {
  for (int column = lane % 4 * 2; column < n; column += 8) {
    for (int row = lane / 4; row < m; row += 8) {
      *d++ += static_cast<Term>(product[row * n + column]);
      *d++ += static_cast<Term>(product[row * n + column + 1]);
    }
  }
}

}  // namespace

void decode(Format format, const void* from, int bytes, float* to, int stride) {
  const auto as_it_is = [](auto x) { return static_cast<float>(x); };
  const auto cut_to_tf32 = [](uint32_t bits) { return std::bit_cast<float>(bits & 0xffffe000); };
  switch (format) {
    case Format::f16: return decode_each<uint16_t>(from, bytes, to, stride, [](uint16_t x) { return from_f16(x); });
    case Format::bf16: return decode_each<uint16_t>(from, bytes, to, stride, [](uint16_t x) { return from_bf16(x); });
    case Format::tf32: return decode_each<uint32_t>(from, bytes, to, stride, cut_to_tf32);
    case Format::e4m3: return decode_each<uint8_t>(from, bytes, to, stride, [](uint8_t x) { return e4m3_values[x]; });
    case Format::s8: return decode_each<int8_t>(from, bytes, to, stride, as_it_is);
    case Format::u8: return decode_each<uint8_t>(from, bytes, to, stride, as_it_is);
  }
}

void multiply(const float* a, const float* b, float* product, int m, int n, int k) {
  // M is a multiple of 4 and N of 8, and so many sums stay in vector registers.
  using Sums = float __attribute__((vector_size(16), aligned(4), may_alias));
  for (int row = 0; row < m; row += 4) {
    for (int column = 0; column < n; column += 8) {
      Sums sums[4][2] = {};
      for (int i = 0; i < k; ++i) {
        const auto* b_row = reinterpret_cast<const Sums*>(b + i * n + column);
        for (int j = 0; j < 8; ++j) sums[j / 2][j % 2] += a[(row + j / 2) * k + i] * b_row[j % 2];
      }
      for (int j = 0; j < 4; ++j) std::memcpy(product + (row + j) * n + column, sums[j], sizeof sums[j]);
    }
  }
}

void accumulate(Format format, const float* product, int m, int n, int lane, void* d) {
  if (format_of_b(format) == Format::s8) {
    accumulate_as<uint32_t, int32_t>(product, m, n, lane, static_cast<uint32_t*>(d));
  } else {
    accumulate_as<float, float>(product, m, n, lane, static_cast<float*>(d));
  }
}

}  // namespace ingot::emulator
