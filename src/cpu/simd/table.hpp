#pragma once

// The file that includes this one first names an instruction set in HWY_BASELINE_TARGETS. No compiler flag turns that
// set on: only functions between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE may use it, and they all lie in a
// namespace of the set's own. So an inline function that the linker may merge with another file's never does.
#include "cpu/simd/cells.hpp"
#include "cpu/simd/gemv.hpp"
#include "cpu/simd/map.hpp"
#include "cpu/simd/multiply.hpp"
#include "cpu/simd/packed.hpp"
#include "cpu/simd/rows.hpp"
#include "cpu/simd/slide.hpp"
#include "cpu/simd/winograd.hpp"

namespace ingot::cpu::HWY_NAMESPACE {

template <typename ByteLanes = Bytes>
constexpr Simd make_table(const char* name) {
  return {
      .name = name,
      .panel = panel,
      .tile_rows = tile_rows,
      .multiply = multiply<Floats>,
      .multiply_quantized = multiply<ByteLanes>,
      .sums_pairs_in_16_bits = HWY_ARCH_X86 && std::is_same_v<ByteLanes, Bytes>,
#if HWY_ARCH_X86
      .multiply_widened = multiply<WidenedPairs>,
#endif
      .packed = packed_functions<ByteLanes>(),
      .gemv = {{gemv_of_nibbles<typename ByteLanes::ForNibbles>, gemv_of_bytes<Int8Codes>, gemv_of_bytes<Fp8Codes>},
               spread_input},
      .dot_rows = by_few_rows<dot_rows_tile<1>, dot_rows_tile<2>, dot_rows_tile<3>>,
      .mix_rows = by_few_rows<mix_rows_tile<1>, mix_rows_tile<2>, mix_rows_tile<3>>,
      .slide = slide,
      .winograd2 = {winograd_input<2>, winograd_output<2>},
      .winograd4 = {winograd_input<4>, winograd_output<4>},
      .functions = vector_functions,
      .transpose = transpose,
      .sum = sum_of,
      .product = product_of,
      .min = min_of,
      .max = max_of,
      .softmax = softmax,
      .online_softmax = online_softmax,
      .normalize = normalize,
      .plain_cell = plain_cell,
      .gru_cell = gru_cell,
      .lstm_cell = lstm_cell,
  };
}

}  // namespace ingot::cpu::HWY_NAMESPACE
