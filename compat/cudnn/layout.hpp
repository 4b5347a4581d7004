#pragma once

#include "refusal.hpp"

namespace ingot::cudnn {

/// Where a tensor's elements lie. Axes are in cuDNN's order: batch, channels, then space.
struct Layout {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Ints sizes;
  Ints strides;

  /// Both refuse what cuDNN refuses.
  static Layout strided(cudnnDataType_t type, Ints sizes, Ints strides);
  static Layout packed(cudnnDataType_t type, cudnnTensorFormat_t format, const Ints& sizes);

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t element_bytes() const;
  /// Without gaps.
  int64_t packed_bytes() const;
  /// From the first element to the last.
  int64_t spanned_bytes() const;
  /// The axes, the outermost in memory first.
  Ints memory_order() const;
  /// Whether the elements leave no gaps and share no places.
  bool is_dense() const;
};

int64_t product(const Ints& numbers);

}  // namespace ingot::cudnn
