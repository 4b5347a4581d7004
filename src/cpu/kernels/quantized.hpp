#pragma once

#include "cpu/kernels/product.hpp"

// Quantised GEMMs go through the same code as those of floats: four bytes along the summed axis make one word, which
// is moved about as an f32.
namespace ingot::cpu {

inline constexpr int64_t bytes_per_word = 4;

/// Held as bytes, dense, and starting on a word.
Array dense_bytes(Builder& builder, const Lazy& x);
/// The same memory, which is as `dense_bytes` leaves it.
Array as_words(const Array& bytes);

/// Lays i8 weights[groups, N, K] out as words [groups, panels, rows, panel]. The last row has what takes the 128 out
/// of the sums again. Weights whose products would overflow 16 bits are widened to two in a word.
Array pack_bytes(const Node& node, Builder& builder, const Lazy& weights, bool fixed, const Allocate& allocate);

// These are for any MatMul or Conv.

bool has_widened_weights(const Anchor& anchor);
/// Its first input in words like those of its weights. An i8 has 128 added to it.
Lazy input_words(Anchor& anchor);
/// The word that stands for zeros among those.
Lazy zero_word(Anchor& anchor);

}  // namespace ingot::cpu
