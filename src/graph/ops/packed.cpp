#include "graph/ops/packed.hpp"

#include "graph/ops/checks.hpp"

namespace ingot {

std::span<const std::string_view> names_of(Encoding /*encoding*/) {
  static constexpr std::string_view names[] = {"int4", "int8", "fp8", "fp4"};
  return names;
}

Fields WeightFormat::fields() {
  return {{1, "encoding", EnumField(encoding)}, {2, "block", &block}, {3, "may_round_input", &may_round_input}};
}

const WeightFormat* weight_format_of(const Op& op) {
  if (const auto* plain = op.as<ops::PackedMatMul>()) return &plain->format;
  const auto* grouped = op.as<ops::GroupedMatMul>();
  return grouped != nullptr && grouped->is_packed ? &grouped->format : nullptr;
}

namespace ops {
namespace {

/// The codes are input `first`, and have this rank. Returns N.
Dim require_packed_weights(const Operands& in, size_t first, int rank, const WeightFormat& format) {
  in.require_count(first + 2, first + 3);
  require_float(in[0]);
  require(in[0].rank() >= 2, "cannot multiply {} by packed weights", in[0]);
  const Type& codes = in[first];
  require(codes.dtype == DType::u8, "packed weights must be u8, but are {}", codes);
  require_rank(codes, rank, "the packed weights");

  const Dim& depth = in[0].shape.back();
  require(format.block > 0, "a block of weights cannot have {} elements", format.block);
  in.require_equal(depth * format.bits(), codes.shape.back() * 8, "the packed weights must be as long as the input");
  in.require_equal(floor_mod(depth, format.block), 0, "the packed weights must be whole blocks");
  Shape blocks = codes.shape;
  blocks.back() = floor_div(depth, format.block);
  for (size_t position = first + 1; position < in.size(); ++position) {
    require_float(in[position]);
    require_same_dtype(in[first + 1], in[position]);
    require_shape(in, in[position], blocks, "the scales or zero points");
  }
  return codes.shape[rank - 2];
}

Dim require_float_experts(const Operands& in) {
  in.require_count(3, 3);
  require_float(in[0]);
  require_float(in[2]);
  require_rank(in[0], 3, "the experts' input");
  require_rank(in[2], 3, "the experts' weights");
  in.require_equal(in[0].shape[2], in[2].shape[2], "the experts' weights must be as long as the input");
  return in[2].shape[1];
}

}  // namespace

Types PackedMatMul::infer(const Operands& in) const {
  const Dim columns = require_packed_weights(in, 1, 2, format);
  Type result = in[0];
  result.shape.back() = columns;
  return {result};
}

Fields GroupedMatMul::fields() {
  Fields all = format.fields();
  all.push_back({4, "is_packed", &is_packed});
  return all;
}

Types GroupedMatMul::infer(const Operands& in) const {
  const Dim columns = is_packed ? require_packed_weights(in, 2, 3, format) : require_float_experts(in);
  require(in[1].dtype == DType::i32 && in[1].rank() == 2, "expected experts of i32[tokens, choices], found {}", in[1]);
  const Shape& chosen = in[1].shape;
  const Dim rows_of_token = in[0].shape[1] == 1 ? 1 : chosen[1];
  require_shape(in, in[0], {chosen[0], rows_of_token, in[0].shape.back()}, "the experts' input");
  return {{in[0].dtype, {chosen[0], chosen[1], columns}}};
}

}  // namespace ops
}  // namespace ingot
