#include "cpu/kernels/quantized.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "graph/quantized.hpp"

namespace ingot::cpu {
namespace {

constexpr uint32_t even_bytes = 0x00ff00ff;

/// Whether no two neighbours among these weights, times any u8, add up to more than 16 bits.
bool has_small_pairs(std::span<const int8_t> weights) {
  constexpr int largest_sum = 128;
  for (size_t k = 0; k + 1 < weights.size(); k += 2) {
    if (std::abs(weights[k] + weights[k + 1]) > largest_sum) return false;
  }
  return true;
}

/// The even bytes of a word, each with its sign extended to 16 bits.
uint32_t widened_weights(uint32_t word) { return (word & even_bytes) | (word & 0x00800080) * 0x1fe; }

/// Fills one panel from `columns` rows of `depth` weights.
void pack_byte_panel(const int8_t* weights, int64_t columns, int64_t depth, bool widens, int32_t shift, uint32_t* to,
                     int64_t panel) {
  const int64_t words = depth / bytes_per_word;
  uint32_t* corrections = to + (widens ? 2 : 1) * words * panel;
  std::fill(to, corrections + panel, 0);
  for (int64_t column = 0; column < columns; ++column, weights += depth) {
    for (int64_t row = 0; row < words; ++row) {
      uint32_t word = 0;
      std::memcpy(&word, weights + row * bytes_per_word, bytes_per_word);
      if (widens) {
        to[2 * row * panel + column] = widened_weights(word);
        to[(2 * row + 1) * panel + column] = widened_weights(word >> 8);
      } else {
        to[row * panel + column] = word;
      }
    }
    for (int64_t k = 0; shift != 0 && k < depth; ++k) corrections[column] -= shift * weights[k];
  }
}

/// Makes two words of each, in the order of the weights: its even bytes, and then its odd ones.
Array widened_words(Program& program, const Array& words, uint32_t flipped_signs) {
  constexpr int64_t words_per_item = 4096;
  Ints sizes = words.sizes;
  sizes.back() *= 2;
  Array widened = program.scratch(DType::f32, sizes);
  const int64_t count = words.count();
  program.add_pass(divide_up(count, words_per_item), words_per_item, [=](const Frame& frame, int64_t item) {
    const auto* from = frame.first<uint32_t>(words);
    auto* to = frame.first<uint32_t>(widened);
    for (int64_t at = item * words_per_item, end = std::min(count, at + words_per_item); at < end; ++at) {
      const uint32_t word = from[at] ^ flipped_signs;
      to[2 * at] = word & even_bytes;
      to[2 * at + 1] = word >> 8 & even_bytes;
    }
  });
  return widened;
}

/// What a word of the input is XORed with to make its bytes unsigned, which is also its zero then.
uint32_t sign_bits(const Anchor& anchor) { return anchor.inputs[0].dtype == DType::i8 ? 0x80808080 : 0; }

}  // namespace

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

bool has_widened_weights(const Anchor& anchor) {
  const Lazy& weights = anchor.inputs[1];
  const int64_t words = weights.count() / weights.shape[0] / bytes_per_word;
  return is_quantized_gemm(anchor.node) && anchor.weights.sizes.end()[-2] > words + 1;
}

Lazy input_words(Anchor& anchor) {
  if (!is_quantized_gemm(anchor.node)) return anchor.inputs[0];
  const Array held = as_words(dense_bytes(anchor.builder, anchor.inputs[0]));
  if (has_widened_weights(anchor)) return Lazy::of(widened_words(anchor.program(), held, sign_bits(anchor)));
  Lazy words = Lazy::of(held);
  if (sign_bits(anchor) != 0)
    words.term = term_of(anchor.program().simd().functions.flip_signs, DType::f32, {words.term});
  return words;
}

Lazy zero_word(Anchor& anchor) {
  const uint32_t bits = sign_bits(anchor) & (has_widened_weights(anchor) ? even_bytes : UINT32_MAX);
  return anchor.builder.scalar(DType::f32, std::bit_cast<float>(bits));
}

Array pack_bytes(const Node& node, Builder& builder, const Lazy& weights, bool fixed, const Allocate& allocate) {
  Program& program = builder.program();
  const Array from = dense_bytes(builder, weights);
  const int64_t panel = program.simd().panel;
  const int64_t columns = weights.shape[1];
  const int64_t depth = weights.shape[2];
  const int64_t panels = divide_up(columns, panel);
  const bool is_known = fixed && from.buffer.kind == Buffer::Kind::constant;
  const bool widens = program.simd().sums_pairs_in_16_bits &&
                      !(is_known && has_small_pairs({Frame().first<int8_t>(from), static_cast<size_t>(from.count())}));
  const int32_t shift = node.inputs[0].dtype() == DType::i8 ? 128 : 0;

  Array packed = allocate({weights.shape[0], panels, (widens ? 2 : 1) * depth / bytes_per_word + 1, panel});
  program.add_pass(weights.shape[0] * panels, panel * depth, [=](const Frame& frame, int64_t item) {
    const int64_t column = item % panels * panel;
    pack_byte_panel(frame.first<int8_t>(from) + (item / panels * columns + column) * depth,
                    std::min(panel, columns - column), depth, widens, shift,
                    frame.first<uint32_t>(packed) + item * packed.strides[1], panel);
  });
  return packed;
}

}  // namespace ingot::cpu
