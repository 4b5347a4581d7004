#pragma once

#include "cpu/anchor.hpp"

namespace ingot::cpu {

/// Lays b[..., N, K] out as [..., panels, K, panel], the last panel padded with zeros.
Array pack_panels(Builder& builder, const Lazy& b, const Allocate& allocate);
/// The same, as a `Kernel::pack`.
Array pack_matrix(const Node& node, Builder& builder, const Lazy& b, bool fixed, const Allocate& allocate);

/// The offsets of evenly spaced rows.
Ints multiples(int64_t count, int64_t step);

void scale_row(const Simd& simd, float* x, int64_t count, float factor);

/// Matrix products into a sink, in the form that matrix multiplication and convolution share.
struct Product {
  /// `depth` elements of a row of `a`, and the first of the rows of `b` that they meet.
  struct Segment {
    int64_t a_offset = 0;
    int64_t b_row = 0;
  };

  /// Where each row starts, in `a` and in the result.
  Array a_rows;
  Layout c_rows;
  std::vector<Segment> segments = {{}};
  int64_t depth = 0;
  /// In panels.
  Array b;
  int64_t columns = 0;
  /// What each of several independent products adds to the offsets.
  Layout a_batches;
  Layout b_batches;
  Layout c_batches;
  /// Whether it is for `Simd::multiply_widened`.
  bool is_widened = false;
};

void add_product(Program& program, Product product, const Sink& sink);

}  // namespace ingot::cpu
