#pragma once

#include "cuda/tactics/product.hpp"

namespace ingot::cuda {

/// A Product whose operands the copy engine of sm_90 can load.
struct TmaProduct {
  Product product;
  /// Of all groups together.
  Dim columns;
  /// Their boxes and swizzles depend on the tile, and are not set. There is an `a` for each part.
  std::vector<TensorMapRecipe> a;
  TensorMapRecipe b;
  /// The window that the copy engine walks, innermost axis first. It has no axes for a matrix.
  Window window;
  /// The depth of each part under one tap, within one group.
  Shape channels;
  std::vector<Condition> guards;

  static std::optional<TmaProduct> of(const Job& job);

  int axes() const { return static_cast<int>(window.taps.size()); }
  bool is_grouped() const { return product.batches != 1; }
  Dim steps(int tile_depth) const;
};

/// A dense f16 matrix.
TensorMapRecipe matrix_recipe(int operand, const Dim& rows, const Dim& columns);

/// An f16 view whose rows are aligned. The copy engine takes it only if the guards that this adds hold.
TensorMapRecipe view_recipe(int operand, const View& view, std::vector<Condition>& guards);

/// The recipe with tiles of this many rows, each swizzled whole.
TensorMapRecipe with_box(TensorMapRecipe recipe, int rows, int columns);

}  // namespace ingot::cuda
