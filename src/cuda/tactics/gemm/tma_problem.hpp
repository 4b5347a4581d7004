#pragma once

#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/tensor_maps.hpp"

namespace ingot::cuda {

/// A GEMM whose operands TMA can load.
struct TmaProblem {
  GemmProblem gemm;
  /// This is the N of all groups together.
  Dim n;
  /// Their boxes and swizzles depend on the tile, and are not set. There is an `a` for each part.
  std::vector<TensorMapRecipe> a;
  TensorMapRecipe b;
  /// TMA walks this window, innermost axis first. It has no axes for a matrix.
  Window window;
  /// This is the K of each part under one tap, within one group.
  Shape channels;
  std::vector<Condition> guards;

  static std::optional<TmaProblem> of(const Job& job);

  int axes() const { return static_cast<int>(window.taps.size()); }
  bool is_grouped() const { return gemm.batches != 1; }
  Dim k_tiles(int tile_k) const;

  /// Whether neighbouring windows read neighbouring pixels, so that a column of taps can share what is loaded.
  bool suits_halo_tiles() const;
  Dim k_per_tap_row() const;
  /// Describes B as [row of taps, N, taps along y, taps along z].
  TensorMapRecipe b_by_rows_of_taps() const;
  /// Counts the two-dimensional images of the output.
  Dim planes() const;
};

}  // namespace ingot::cuda
