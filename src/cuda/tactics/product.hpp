#pragma once

#include <optional>

#include "cuda/codegen/kernel_source.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cuda {

/// A MatMul or a Conv, as the three families of matrix kernels see it: `batches` products of a[rows, depth] and the
/// transpose of b[columns, depth].
struct Product {
  /// Of `a`.
  DType dtype = DType::f32;
  Dim batches = 1;
  Dim rows;
  Dim columns;
  Dim depth;
  /// The depth under one tap.
  Dim channels;
  /// Its parts, which lie side by side along the channels.
  std::vector<View> a;
  View b;
  /// Null unless the rows of `a` are gathered from under a window. Then a batch is a group.
  const ops::Conv* conv = nullptr;
  /// The leading axes of `a` and `b` that make up the batch.
  Shape batch_shape;

  static std::optional<Product> of(const Job& job);

  /// The most elements of either operand that can be loaded at once.
  int read_width() const;
};

/// Of a MatMul or a Conv.
bool runs_on_tensor_cores(const Node& product, const Architecture& architecture);

/// Whether a Conv is a plain matrix product of its pixels.
bool is_pointwise(const Node& conv);

/// Whether each channel of a Conv's result follows from one channel of its input, the same.
bool is_depthwise(const Node& conv);

struct TileShape {
  int rows = 0;
  int columns = 0;
  int depth = 0;

  Dim count(const Product& product) const {
    return product.batches * ceil_div(product.rows, rows) * ceil_div(product.columns, columns);
  }
  void write(KernelSource& source) const;
};

std::string to_string(const TileShape& tile);

/// Writes what gemm_operands.cuh expects.
void write_operands(KernelSource& source, const Product& product, int read_width, int write_width);

}  // namespace ingot::cuda
