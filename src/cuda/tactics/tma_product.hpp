#pragma once

#include "cuda/tactics/product.hpp"

namespace ingot::cuda {

/// A Product whose operands the copy engine of sm_90 can load.
struct TmaProduct {
  Product product;
  /// Their boxes and swizzles depend on the tile, and are not set.
  TensorMapRecipe a;
  TensorMapRecipe b;
  /// The window that the copy engine walks, innermost axis first. It has no axes for a matrix.
  Window window;
  /// The depth under one tap.
  Dim channels;
  std::vector<Condition> guards;

  static std::optional<TmaProduct> of(const Job& job);

  int axes() const { return static_cast<int>(window.taps.size()); }
  Dim steps(int tile_depth) const { return ceil_div(channels, tile_depth) * ingot::product(window.taps); }
};

/// A dense f16 matrix.
TensorMapRecipe matrix_recipe(int operand, const Dim& rows, const Dim& columns);

/// The recipe with tiles of this many rows, each swizzled whole.
TensorMapRecipe with_box(TensorMapRecipe recipe, int rows, int columns);

}  // namespace ingot::cuda
