#pragma once

#include "cuda/tactics/gemm/tma_problem.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {

/// A configuration of `WarpSpecializedGemm`, with what only the host needs to know of it.
struct TmaGemmChoice {
  kernels::TmaGemmConfig config;
  int blocks_per_multiprocessor = 1;
  /// This is the input of the body that is staged, if `config.staging.source` is set.
  Value source;

  std::string name() const;
  int shared_bytes() const { return config.shared_storage().bytes; }
  /// It counts the rows of halo tiles that lie past the edges too.
  Dim scheduled_rows(const TmaProblem& problem) const;
  /// A cluster's tiles count as one.
  Dim tiles(const TmaProblem& problem) const;
};

/// Another GEMM that the same kernel computes, if any.
struct PartnerGemm {
  /// This one multiplies the results.
  const Job* next = nullptr;
  /// This one has the same A, and makes `gate_result`, which is an input of the epilogue.
  const Job* gate = nullptr;
  Value gate_result;
};

/// With a partner, it lists only the configurations that do both.
void propose_warp_specialized(const Job& job, const PartnerGemm& partner, Candidates& candidates);

/// Sizes are passed, not built in, so most layers of a network share a few kernels.
Program write_warp_specialized(const Job& job, const TmaProblem& problem, const TmaGemmChoice& choice,
                               const PartnerGemm& partner);

}  // namespace ingot::cuda
