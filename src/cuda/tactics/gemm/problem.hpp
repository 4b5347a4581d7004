#pragma once

#include <optional>

#include "cuda/codegen/kernel_source.hpp"
#include "gemm/config.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cuda {

/// A MatMul or a Conv as every GEMM kernel sees it: `batches` products of A[m, k] and the transpose of B[n, k].
struct GemmProblem {
  /// This is A's type.
  DType dtype = DType::f32;
  Dim batches = 1;
  Dim m;
  Dim n;
  Dim k;
  /// This is the part of K that lies under one tap.
  Dim channels;
  /// A's parts lie side by side along the channels.
  std::vector<View> a;
  View b;
  /// It is null unless the rows of A are gathered from under a window. Then a batch is a group.
  const ops::Conv* conv = nullptr;
  /// These leading axes of A and B make up the batch.
  Shape batch_shape;

  static std::optional<GemmProblem> of(const Job& job);

  /// Gives the most elements of either operand that can be loaded at once.
  int load_width() const;
  Dim tiles(const kernels::GemmConfig& config) const {
    return batches * ceil_div(m, config.tile_m) * ceil_div(n, config.tile_n);
  }
};

/// Takes a MatMul or a Conv.
bool runs_on_tensor_cores(const Node& gemm, const Architecture& architecture);

/// Whether a Conv is a plain matrix product of its pixels.
bool is_pointwise(const Node& conv);

/// Writes what `TileScheduler`, `OperandIterator` and the epilogue expect, and completes the config to match.
void write_gemm_problem(KernelSource& source, const GemmProblem& problem, kernels::GemmConfig& config);

}  // namespace ingot::cuda
