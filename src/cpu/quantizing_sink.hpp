#pragma once

#include "cpu/loop.hpp"

namespace ingot::cpu {

/// The epilogue of a quantised GEMM, where `multiply_quantized` can do all of it.
struct QuantizingSink {
  Requantize how;
  std::optional<Array> addend;
  Array destination;

  /// Nothing unless `output`, a term of the product's `result`, is what a Requantize computes.
  static std::optional<QuantizingSink> match(const VectorFunctions& functions, const Term& output, const Array& result,
                                             const Array& destination);

  /// For the part of the result that starts at `offset`.
  Requantize from(const Frame& frame, int64_t offset) const;
};

}  // namespace ingot::cpu
