#include "cpu/kernels/quantized.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ingot::cpu {
namespace {

/// Fills one panel from `columns` rows of `depth` weights.
void pack_byte_panel(const int8_t* weights, int64_t columns, int64_t depth, bool splits, int32_t shift, uint32_t* to,
                     int64_t panel) {
  constexpr uint32_t even_bytes = 0x00ff00ff;
  const int64_t words = depth / bytes_per_word;
  uint32_t* corrections = to + (splits ? 2 : 1) * words * panel;
  std::fill(to, corrections + panel, 0);
  for (int64_t column = 0; column < columns; ++column, weights += depth) {
    for (int64_t row = 0; row < words; ++row) {
      uint32_t word = 0;
      std::memcpy(&word, weights + row * bytes_per_word, bytes_per_word);
      to[row * panel + column] = splits ? word & even_bytes : word;
      if (splits) to[(words + row) * panel + column] = word & ~even_bytes;
    }
    for (int64_t k = 0; shift != 0 && k < depth; ++k) corrections[column] -= shift * weights[k];
  }
}

}  // namespace

bool has_small_pairs(std::span<const int8_t> weights) {
  constexpr int largest_sum = 128;
  int worst = 0;
  for (size_t k = 0; k + 1 < weights.size(); k += 2) worst = std::max(worst, std::abs(weights[k] + weights[k + 1]));
  return worst <= largest_sum;
}

Array dense_bytes(Builder& builder, const Lazy& x) {
  const Array& held = x.term->array;
  if (x.term->is_array() && held.dtype == x.dtype && held.is_dense() && held.offset % bytes_per_word == 0) {
    return held.shaped(x.shape);
  }
  Array copy = builder.program().scratch(x.dtype, x.shape);
  builder.store(x, copy);
  return copy;
}

Array as_words(const Array& bytes) {
  Ints sizes = bytes.sizes;
  sizes.back() /= bytes_per_word;
  Array words{Layout::dense(sizes), bytes.buffer};
  words.offset = bytes.offset / bytes_per_word;
  return words;
}

Lazy words_of(Builder& builder, const Lazy& bytes) {
  Lazy words = Lazy::of(as_words(dense_bytes(builder, bytes)));
  if (bytes.dtype == DType::i8)
    words.term = term_of(builder.program().simd().functions.flip_signs, DType::f32, {words.term});
  return words;
}

Lazy zero_word(Builder& builder, DType dtype) {
  return builder.scalar(DType::f32, dtype == DType::i8 ? std::bit_cast<float>(0x80808080) : 0);
}

Array pack_bytes(const Node& node, Builder& builder, const Lazy& weights, bool fixed, const Allocate& allocate) {
  Program& program = builder.program();
  const Array from = dense_bytes(builder, weights);
  const int64_t panel = program.simd().panel;
  const int64_t columns = weights.shape[1];
  const int64_t depth = weights.shape[2];
  const int64_t panels = divide_up(columns, panel);
  const bool is_known = fixed && from.buffer.kind == Buffer::Kind::constant;
  const bool splits = program.simd().sums_pairs_in_16_bits &&
                      !(is_known && has_small_pairs({Frame().first<int8_t>(from), static_cast<size_t>(from.count())}));
  const int32_t shift = node.inputs[0].dtype() == DType::i8 ? 128 : 0;

  Array packed = allocate({weights.shape[0], panels, (splits ? 2 : 1) * depth / bytes_per_word + 1, panel});
  program.add_pass(weights.shape[0] * panels, panel * depth, [=](const Frame& frame, int64_t item) {
    const int64_t column = item % panels * panel;
    pack_byte_panel(frame.first<int8_t>(from) + (item / panels * columns + column) * depth,
                    std::min(panel, columns - column), depth, splits, shift,
                    frame.first<uint32_t>(packed) + item * packed.strides[1], panel);
  });
  return packed;
}

void meet_both_halves(Product& product, const Anchor& anchor) {
  const Lazy& weights = anchor.inputs[1];
  const int64_t words = weights.count() / weights.shape[0] / bytes_per_word;
  if (product.b.sizes.end()[-2] == words + 1) return;
  for (size_t segment = 0, count = product.segments.size(); segment < count; ++segment) {
    product.segments.push_back({product.segments[segment].a_offset, product.segments[segment].b_row + words});
  }
}

}  // namespace ingot::cpu
