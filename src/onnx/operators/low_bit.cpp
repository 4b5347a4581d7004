#include <array>

#include "graph/ops/packed.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// onnxruntime's operators on weights of a few bits, with a scale for each block of them.
namespace ingot::onnx {
namespace {

/// The weights of MatMulNBits, whose rows are padded to whole blocks.
struct BlockWeights {
  int64_t bits;
  int64_t block;
  /// [N, bytes]
  Value codes;
  /// [N, blocks]. The zeros may be null.
  Value scales;
  Value zeros;

  explicit BlockWeights(Call& in) : bits(in.integer("bits", 4)), block(in.integer("block_size")) {
    require(block > 0, "block_size must be positive, but is {}", block);
    const Dim columns = in.integer("N");
    const Dim blocks = ceil_div(in.integer("K"), block);
    const auto by_column = [&](Value x) { return reshape(x, {columns, floor_div(x.type().count(), columns)}); };
    codes = by_column(in[1]);
    scales = reshape(in[2], {columns, blocks});
    if (!in.has(3)) return;
    zeros = in[3].dtype() == DType::u8 ? slice(unpacked(by_column(in[3]), bits), 1, 0, blocks) : in[3];
    zeros = cast(reshape(zeros, scales.shape()), scales.dtype());
  }

  Dim depth() const { return scales.size(1) * block; }
};

Value packed_product(Call& in, const BlockWeights& weights, Value x) {
  constexpr int64_t level_of_int8 = 4;
  const WeightFormat format = {weights.bits == 4 ? Encoding::int4 : Encoding::int8, weights.block,
                               in.integer("accuracy_level", 0) == level_of_int8};
  Values inputs = {raise_rank(x, std::max(x.rank(), 2)), weights.codes, weights.scales};
  if (weights.zeros) inputs.push_back(weights.zeros);
  const Value y = add_op(ops::PackedMatMul{format}, inputs);
  return x.rank() == 1 ? flatten(y) : y;
}

Value widened_product(Call& in, const BlockWeights& weights, Value x) {
  const Shape shape = joined(weights.scales.shape(), {weights.block});
  const auto per_block = [&](Value each) {
    // GPTQ may reorder the rows, and then g_idx gives each one's block.
    if (!in.has(4)) return insert_axis(each, 2);
    return checked_gather(in, each, reshape(resized(flatten(in[4]), 0, weights.depth()), {shape[1], shape[2]}), 1);
  };
  const Value numbers = reshape(unpacked(weights.codes, weights.bits), shape);
  const Value zero = weights.zeros ? per_block(weights.zeros) : scalar(in.graph(), x.dtype(), 1 << (weights.bits - 1));
  const Value real = centered(numbers, zero, x.dtype()) * cast(per_block(weights.scales), x.dtype());
  return matmul(x, transpose(reshape(real, {shape[0], weights.depth()}), {1, 0}));
}

Value matmul_n_bits(Call& in) {
  require_rank(in[0], 1, 64, "the input");
  const BlockWeights weights(in);
  const Value x = resized(with_shape(in[0], joined(sizes_between(in[0], 0, in[0].rank() - 1), {in.integer("K")})), -1,
                          weights.depth());
  const bool stays_packed = (weights.bits == 4 || weights.bits == 8) && !in.has(4);
  const Value y = stays_packed ? packed_product(in, weights, x) : widened_product(in, weights, x);
  return in.has(5) ? y + in[5] : y;
}

using Codebook = std::array<double, 16>;

/// The values of bitsandbytes' FP4, and of NF4, from appendix E of "QLoRA" (Dettmers and others, 2023).
constexpr Codebook fp4_codebook = {0,    1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
                                   -0.0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
constexpr Codebook nf4_codebook = {
    -1,          -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.184773430, -0.091050036, 0,
    0.079580300, 0.160930201,  0.246112302,  0.337915242,  0.440709829,  0.562617004,  0.722956836,  1};

Value matmul_bnb4(Call& in) {
  const int64_t kind = in.integer("quant_type");
  require(kind == 0 || kind == 1, "quant_type must be 0 for FP4 or 1 for NF4, but is {}", kind);
  const Tensor codebook = Tensor::from_numbers(in[0].dtype(), {16}, kind == 0 ? fp4_codebook : nf4_codebook);
  const Shape shape = {in.integer("N"), in.integer("K")};
  const Dim count = product(shape);
  const Dim block = in.integer("block_size");
  // Here the first number is in the high bits.
  const Value codes = flatten(reversed(unpacked(insert_axis(flatten(in[1]), 1), 4), 1));
  const Value largest = with_shape(flatten(in[2]), {ceil_div(count, block)});
  const Value values = gather(constant(in.graph(), codebook), cast(slice(codes, 0, 0, count), DType::i32), 0);
  const Value weights = reshape(values * repeated_by_block(largest, 0, block, count), shape);
  return matmul(in[0], in.flag("transB", true) ? transpose(weights, {1, 0}) : weights);
}

/// A constant of 4-bit integers as bytes, which kernels can read.
Value widened_constant(Call& in, Value x) {
  if (bits_of(x.dtype()) >= 8) return x;
  const std::optional<Tensor> wide = in.known(cast(x, is_integer(x.dtype()) ? DType::i8 : DType::f16));
  if (!wide) fail(Fault::unsupported, "its input of type {} must be a constant; make it an initializer", x.type());
  return constant(in.graph(), *wide);
}

/// The same storage as u8, if a table of 4-bit integers has whole bytes in each row. Otherwise null.
Value as_packed_bytes(Value table) {
  const Tensor* tensor = constant_of(table);
  const bool is_packed = table.dtype() == DType::i4 || table.dtype() == DType::u4;
  if (!tensor || !is_packed || tensor->shape().back() % 2 != 0) return {};
  Ints shape = tensor->shape();
  shape.back() /= 2;
  return constant(graph_of(table), Tensor(DType::u8, shape, tensor->bytes().data(), std::make_shared<Tensor>(*tensor)));
}

/// The table stays packed where it can, and only the rows that are chosen are unpacked.
Value gather_quantized_rows(Call& in, Value indices, int64_t axis) {
  const Value table = in[0];
  if (table.dtype() == DType::u8) return unpacked(gather(table, indices, axis), in.integer("bits", 4));
  const Value bytes = axis + 1 < table.rank() ? as_packed_bytes(table) : Value();
  if (!bytes) return gather(widened_constant(in, table), indices, axis);
  const Value numbers = unpacked(gather(bytes, indices, axis), 4);
  return table.dtype() == DType::u4 ? numbers : cast(apply(Function::bit_xor, numbers, 8), DType::i8) - 8;
}

Value gather_block_quantized(Call& in) {
  const int rank = in[0].rank();
  const int64_t axis = normalize_axis(in.integer("gather_axis", 0), rank);
  const int64_t block_axis = normalize_axis(in.integer("quantize_axis", 1), rank);
  const int64_t bits = in.integer("bits", 4);
  const bool is_packed = in[0].dtype() == DType::u8;
  require(!is_packed || bits == 8 || axis + 1 < rank, "it cannot gather along the axis that is packed");
  require_rank(in[2], rank, rank, "the scales");
  const Value indices = wrapped(checked_indices(in, in[1], in[0].size(axis)), in[0].size(axis));
  const Value numbers = gather_quantized_rows(in, indices, axis);

  const int64_t result_axis = block_axis + (block_axis > axis ? indices.rank() - 1 : 0);
  const Dim length = block_axis == axis ? in[0].size(axis) : numbers.size(result_axis);
  const Dim block = in.integer("block_size", 128) == 0 ? length : in.integer("block_size", 128);
  const auto per_element = [&](Value x) {
    if (block_axis == axis) return gather(x, indices / size_like(indices, block), axis);
    return repeated_by_block(gather(x, indices, axis), result_axis, block, length);
  };
  Value zero = is_packed ? scalar(in.graph(), DType::f32, 1 << (bits - 1)) : Value();
  if (in.has(3)) {
    zero = per_element(is_packed ? slice(unpacked(in[3], bits), -1, 0, in[2].size(-1)) : widened_constant(in, in[3]));
  }
  return cast(dequantize(numbers, per_element(in[2]), zero), in[2].dtype());
}

constexpr std::string_view widened_at_load = "The weights are widened to floats when the engine is loaded.";

constexpr Operator low_bit_table[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized, 4, "bits block_size gather_axis quantize_axis"},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, 3, "K N block_size quant_type training_mode transB", widened_at_load},
    {"com.microsoft.MatMulNBits", matmul_n_bits, 6, "K N accuracy_level bits block_size weight_prepacked=0",
     "Weights of 4 and 8 bits stay packed. With 2 bits or g_idx they are widened when the engine is loaded."},
};

}  // namespace

Operators low_bit_operators() { return low_bit_table; }

}  // namespace ingot::onnx
