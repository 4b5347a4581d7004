#pragma once

#include "cpu/kernels/product.hpp"

// Quantised GEMMs go through the same code as those of floats: four bytes along the summed axis make one word, which
// is moved about as an f32.
namespace ingot::cpu {

inline constexpr int64_t bytes_per_word = 4;

/// Whether no two neighbours among these weights, times any u8, add up to more than 16 bits.
bool has_small_pairs(std::span<const int8_t> weights);

/// Held as bytes, dense, and starting on a word.
Array dense_bytes(Builder& builder, const Lazy& x);
/// The same memory, which is as `dense_bytes` leaves it.
Array as_words(const Array& bytes);
/// The words of a u8 tensor, or of an i8 tensor with 128 added to each element.
Lazy words_of(Builder& builder, const Lazy& bytes);
/// The word that stands for zeros of this type, bytes or floats.
Lazy zero_word(Builder& builder, DType dtype);

/// Lays i8 weights[groups, N, K] out as words [groups, panels, rows, panel]. The last row has what takes the 128 out
/// of the sums again. Weights that would overflow 16 bits have twice the rows: the even bytes, and then the odd.
Array pack_bytes(const Node& node, Builder& builder, const Lazy& weights, bool fixed, const Allocate& allocate);

/// Makes a product whose weights were packed in two halves go through both.
void meet_both_halves(Product& product, const Anchor& anchor);

}  // namespace ingot::cpu
