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

  /// Whether neighbouring windows read neighbouring pixels, so that a column of taps can share what is loaded.
  bool suits_strips() const;
  /// The depth under a row of taps.
  Dim row_depth() const;
  /// As [row of taps, columns, taps down, layers of taps].
  TensorMapRecipe b_by_rows_of_taps() const;
  /// How many two-dimensional images the result has.
  Dim planes() const;
};

/// A dense tensor, innermost axis first.
TensorMapRecipe dense_recipe(DType dtype, const Address& address, const Shape& sizes);

/// A view whose rows are aligned. The copy engine takes it only if the guards that this adds hold.
TensorMapRecipe view_recipe(int operand, const View& view, std::vector<Condition>& guards);

/// The recipe with this tile, whose rows are each swizzled whole. Sizes that are left out are 1.
TensorMapRecipe with_box(TensorMapRecipe recipe, Ints box);

}  // namespace ingot::cuda
