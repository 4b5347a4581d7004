#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/codegen/kernel_source.hpp"

// A tactic says which jobs it can take and lists configurations for them, each with an estimate. None of that needs a
// GPU or a compiler.
namespace ingot::cuda {

struct Candidate {
  /// It names the tactic and its configuration, for people. No two candidates of a job have the same.
  std::string name;
  /// This is an estimate at the likely size, good enough to rank candidates.
  double microseconds = 0;
  /// These come on top of the guard that all tensors are small enough for narrow indices.
  std::vector<Condition> guards;
  std::function<Program(Indices)> write;
  /// Whether `write` takes wide indices, and there are no guards: then it serves any size.
  bool universal = false;
  Shape scratch;
  /// This many candidates are worth timing if this one is estimated to be the best.
  size_t shortlist_size = 5;
};

using Candidates = std::vector<Candidate>;

// Each adds nothing for a job that it cannot take. The candidates refer to the job.
void propose_pointwise(const Job& job, Candidates& candidates);
void propose_transpose(const Job& job, Candidates& candidates);
void propose_rows(const Job& job, Candidates& candidates);
void propose_group_norm(const Job& job, Candidates& candidates);
void propose_depthwise(const Job& job, Candidates& candidates);
void propose_direct_conv(const Job& job, Candidates& candidates);
void propose_simt_gemm(const Job& job, Candidates& candidates);
void propose_multistage_gemm(const Job& job, Candidates& candidates);
void propose_warp_specialized_gemm(const Job& job, Candidates& candidates);
void propose_mixed_input_gemm(const Job& job, Candidates& candidates);
void propose_unpacked_gemm(const Job& job, Candidates& candidates);
void propose_gemv(const Job& job, Candidates& candidates);
void propose_paged_attention(const Job& job, Candidates& candidates);
void propose_attention_mma(const Job& job, Candidates& candidates);
void propose_attention_wgmma(const Job& job, Candidates& candidates);
void propose_ordering(const Job& job, Candidates& candidates);
void propose_recurrent(const Job& job, Candidates& candidates);

// These take jobs that have two anchors, and so does `propose_gemv`, for a norm or a gate.
void propose_back_to_back(const Job& job, Candidates& candidates);
void propose_gated_gemm(const Job& job, Candidates& candidates);
void propose_conv_depthwise(const Job& job, Candidates& candidates);
void propose_stem_with_pool(const Job& job, Candidates& candidates);

/// Lists those of every tactic whose guards hold at the likely size, the most promising first.
Candidates propose(const Job& job);

/// Whether `input` is read only once in the body, by `reader`.
bool is_only_operand(const Graph& body, const Node& reader, Value input);

/// Gives the conditions under which narrow indices reach every element of the job.
std::vector<Condition> narrow_index_guards(const Job& job);

inline Condition at_most(const Dim& a, const Dim& b) { return {a, Condition::Relation::at_most, b, {}}; }

}  // namespace ingot::cuda
