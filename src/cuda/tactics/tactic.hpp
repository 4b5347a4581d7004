#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/codegen/kernel_source.hpp"

// A tactic says which jobs it can take and lists configurations for them, each with an estimate. None of that needs a
// GPU or a compiler.
namespace ingot::cuda {

struct Candidate {
  /// The tactic and its configuration, for people. No two candidates of a job have the same.
  std::string name;
  /// An estimate at the likely size, good enough to rank candidates.
  double microseconds = 0;
  /// Beyond the guard that all tensors are small enough for narrow indices.
  std::vector<Condition> guards;
  std::function<Program(Indices)> write;
  /// Whether `write` takes wide indices, and there are no guards: then it serves any size.
  bool universal = false;
  Shape scratch;
  /// How many candidates are worth timing if this one is estimated to be the best.
  size_t field = 5;
};

using Candidates = std::vector<Candidate>;

// Each adds nothing for a job that it cannot take. The candidates refer to the job.
void propose_pointwise(const Job& job, Candidates& candidates);
void propose_transpose(const Job& job, Candidates& candidates);
void propose_rows(const Job& job, Candidates& candidates);
void propose_channelwise(const Job& job, Candidates& candidates);
void propose_gemm_fma(const Job& job, Candidates& candidates);
void propose_gemm_mma(const Job& job, Candidates& candidates);
void propose_gemm_wgmma(const Job& job, Candidates& candidates);
void propose_attention(const Job& job, Candidates& candidates);
void propose_attention_wgmma(const Job& job, Candidates& candidates);
void propose_ordering(const Job& job, Candidates& candidates);
void propose_recurrent(const Job& job, Candidates& candidates);

/// For a norm or a softmax whose results `next` only quantises: kernels that store them in both forms.
void propose_quantizing_rows(const Job& job, const Job& next, Candidates& candidates);

/// Whether `input` is read only once in the body, by `reader`.
bool is_only_operand(const Graph& body, const Node& reader, Value input);

// For the two kinds of job that have two anchors.
void propose_pair(const Job& job, Candidates& candidates);
void propose_conv_channelwise(const Job& job, Candidates& candidates);

/// Those of every tactic whose guards hold at the likely size, the most promising first.
Candidates propose(const Job& job);

/// The conditions under which narrow indices reach every element of the job.
std::vector<Condition> narrow_index_guards(const Job& job);

inline Condition at_most(const Dim& a, const Dim& b) { return {a, Condition::Relation::at_most, b, {}}; }

/// The time that reading the job's inputs and writing its results takes, at best.
double memory_microseconds(const Job& job);

/// How long a launch of `blocks` takes, if one alone takes `latency` and each takes `busy` of a multiprocessor's time.
double wave_microseconds(const Job& job, int64_t blocks, double busy, double latency);

inline constexpr double cycles_per_microsecond = 1750;

}  // namespace ingot::cuda
