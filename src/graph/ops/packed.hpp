#pragma once

#include "graph/op.hpp"

// Products with weights that stay packed in memory. Kernels decode them in registers, and sum in f32.
namespace ingot {

/// What a weight's code is. Integers are unsigned. The floats are E4M3 and E2M1.
enum class Encoding : uint8_t { int4, int8, fp8, fp4 };
std::span<const std::string_view> names_of(Encoding);

/// Each row of K weights is u8 codes[K * bits / 8], the first in the low bits, with scales[K / block] and perhaps
/// zeros[K / block] of one float type. A weight is (code - zero) * scale.
struct WeightFormat {
  Encoding encoding = Encoding::int4;
  int64_t block = 32;
  /// Whether a kernel may round the other operand to 8 bits, with a scale for each 32 elements.
  bool may_round_input = false;

  int bits() const { return encoding == Encoding::int4 || encoding == Encoding::fp4 ? 4 : 8; }
  bool is_integer() const { return encoding == Encoding::int4 || encoding == Encoding::int8; }
  /// The zero of weights that have no zeros.
  int default_zero() const { return is_integer() ? 1 << (bits() - 1) : 0; }

  Fields fields();
};

namespace ops {

/// x[..., K] times the transpose of N rows of weights, giving x's type. Inputs: x, codes, scales and optional zeros.
struct PackedMatMul {
  static constexpr std::string_view name = "packed_matmul";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 1, .takes_epilogue = true, .takes_any_float = true};
  WeightFormat format;

  Fields fields() { return format.fields(); }
  Types infer(const Operands& in) const;
  static Dim flops(const Types& in, const Types& out) { return 2 * out[0].count() * in[0].shape.back(); }
};

/// A layer of a mixture of experts: each token meets the N rows of weights of each expert that it has chosen.
/// Inputs: x[tokens, 1 or choices, K]; i32 experts[tokens, choices], which are in range and differ within a token; and
/// codes, scales and optional zeros, each [experts, N, ...], or else floats[experts, N, K]. The result is [tokens,
/// choices, N].
struct GroupedMatMul {
  static constexpr std::string_view name = "grouped_matmul";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 1, .takes_epilogue = true, .takes_any_float = true};
  WeightFormat format;
  /// If not, the weights are floats, and the format has no meaning.
  bool is_packed = true;

  Fields fields();
  Types infer(const Operands& in) const;
  static Dim flops(const Types& in, const Types& out) { return 2 * out[0].count() * in[0].shape.back(); }
};

}  // namespace ops

/// Null unless the op is one of those two, with packed weights.
const WeightFormat* weight_format_of(const Op& op);

}  // namespace ingot
