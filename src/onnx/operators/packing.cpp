#include <algorithm>
#include <bit>

#include "graph/integer.hpp"
#include "graph/ops/ordering.hpp"
#include "onnx/operators.hpp"

// Codes of a few bits each, packed into words. All of it is arithmetic on the digits of i64 numbers.
namespace ingot::onnx {
namespace {

Value powers_of(Graph& graph, int64_t radix, int64_t count) {
  Ints powers = {1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
  return constant(graph, Tensor::from_integers(DType::i64, {count}, powers));
}

Shape with_last_sizes(Value x, const Shape& sizes) { return joined(sizes_between(x, 0, x.rank() - 1), sizes); }

/// Along the last axis, each number becomes `count` digits, the least significant first.
Value to_digits(Value x, int64_t radix, int64_t count) {
  const Value digits = insert_axis(x, x.rank()) / powers_of(graph_of(x), radix, count) % size_like(x, radix);
  return reshape(digits, with_last_sizes(x, {x.size(-1) * count}));
}

/// The reverse, with zeros for any digits that the last number lacks.
Value from_digits(Value digits, int64_t radix, int64_t count) {
  const Dim numbers = ceil_div(digits.size(-1), count);
  const Value grouped = reshape(resized(digits, -1, numbers * count), with_last_sizes(digits, {numbers, count}));
  return reshape(reduce(Reduction::sum, grouped * powers_of(graph_of(digits), radix, count), {-1}),
                 with_last_sizes(digits, {numbers}));
}

/// `size` codes are the digits of one number, which takes `bits`.
struct CodeGroup {
  int64_t radix = 0;
  int64_t size = 1;
  int64_t bits = 0;

  explicit CodeGroup(Call& in) {
    require(in.has("bits") != in.has("radix"), "it needs either bits, or radix and group_size");
    radix = in.has("bits") ? int64_t{1} << std::clamp<int64_t>(in.integer("bits"), 0, 9) : in.integer("radix");
    if (in.has("radix")) size = in.integer("group_size");
    require(radix >= 2 && radix <= 256 && size >= 1, "a code must take 1 to 8 bits, and a group must have one");
    int64_t limit = 1;
    for (int64_t i = 0; i < size; ++i) limit = checked_multiply(limit, radix);
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(limit - 1)));
  }
};

int word_bits(DType dtype) {
  require(dtype == DType::u8 || dtype == DType::u32, "the words must be u8 or u32, but are {}", dtype);
  return bits_of(dtype);
}

Value pack(Call& in) {
  const CodeGroup group(in);
  const DType word = in.dtype("output_type", DType::u8);
  const int64_t axis = in.axis(in[0].rank(), -1);
  const Value groups = from_digits(cast(move_axis(in[0], axis, -1), DType::i64), group.radix, group.size);
  return move_axis(cast(from_digits(to_digits(groups, 2, group.bits), 2, word_bits(word)), word), -1, axis);
}

Value unpack(Call& in) {
  const CodeGroup group(in);
  const int64_t axis = in.axis(in[0].rank(), -1);
  const Dim count = in.size(in[1]);
  const Dim used = ceil_div(count, group.size) * group.bits;
  in.require_equal(in[0].size(axis), ceil_div(used, word_bits(in[0].dtype())), "the words must hold `count` codes");
  const Value bits = to_digits(cast(move_axis(in[0], axis, -1), DType::i64), 2, word_bits(in[0].dtype()));
  const Value codes = to_digits(from_digits(slice(bits, -1, 0, used), 2, group.bits), group.radix, group.size);
  return move_axis(cast(slice(codes, -1, 0, count), DType::u8), -1, axis);
}

/// A block of 32 numbers has an f16 scale; in the formats that end in 1, another f16; with 5 bits, every code's top
/// bit; and then the codes. Of 4 bits, the first 16 are in the low halves of the bytes.
Value dequantize_packed(Call& in) {
  constexpr std::string_view formats[] = {"gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0", "gguf:q8_1"};
  const std::string format = in.word("format");
  if (std::ranges::count(formats, format) == 0) {
    fail(Fault::unsupported, "the format {} is not supported; those that are: {}", quote(format), join(formats));
  }
  const int64_t bits = format[6] - '0';
  const int64_t header = format.ends_with('1') ? 4 : 2;
  const Shape shape = to_shape(in.integers("shape"));
  const Value blocks = reshape(in[0], {floor_div(product(shape), 32), header + 4 * bits});
  const auto bytes = [&](int64_t start, int64_t count) { return cast(slice(blocks, 1, start, count), DType::i64); };
  const auto half = [&](int64_t start) {
    return cast(add_op(ops::Reinterpret{DType::f16}, {cast(from_digits(bytes(start, 2), 256, 2), DType::u16)}),
                DType::f32);
  };

  Value codes;
  if (bits == 8) {
    codes = cast(bytes(header, 32), DType::i8);
  } else {
    const Value pairs = bytes(header + 4 * bits - 16, 16);
    codes = concat({pairs % 16, pairs / 16}, 1);
    if (bits == 5) codes = codes + to_digits(bytes(header, 4), 2, 8) * 16;
    if (header == 2) codes = codes - (1 << (bits - 1));
  }
  Value numbers = cast(codes, DType::f32) * half(0);
  if (header == 4 && bits < 8) numbers = numbers + half(2);
  return cast(reshape(numbers, shape), in.dtype("output_dtype", DType::f32));
}

constexpr Operator packing_table[] = {
    {"DequantizePacked", dequantize_packed, 1, "format output_dtype shape",
     "Only GGUF's Q4_0, Q4_1, Q5_0, Q5_1, Q8_0 and Q8_1. Weights are widened when the engine is loaded."},
    {"Pack", pack, 1, "axis bits group_size output_type radix"},
    {"Unpack", unpack, 2, "axis bits group_size radix"},
};

}  // namespace

Operators packing_operators() { return packing_table; }

}  // namespace ingot::onnx
