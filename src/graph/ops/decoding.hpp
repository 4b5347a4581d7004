#pragma once

#include "graph/op.hpp"

// Ops for generating text. Their shapes hold capacities, and their lengths are elements of tensors, so a decoder's
// step has the same shapes whatever the lengths are.
namespace ingot::ops {

/// Inputs: data[N, rest...], i32 slots[K] and rows[K, rest...]. The result is the data with row k in slot slots[k].
/// Slots differ from one another, and one outside [0, N) is skipped.
/// Its kernel only stores the rows: a plan gives it a result that holds the data already, in place if it can.
struct Write {
  static constexpr std::string_view name = "write";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.takes_any_float = true};
  /// Whether the rows extend sequences, whose data was padded and cleared only in places that nothing attends to.
  bool appends = false;

  Fields fields() { return {{1, "appends", &appends}}; }
  Types infer(const Operands& in) const;
  static Dim flops(const Types& /*in*/, const Types& /*out*/) { return 0; }
};

/// Makes inputs of the graph into state. Its inputs are pairs: an input of the graph, and the value that the run leaves
/// in that input's buffer, which must be 16-byte aligned. It is the last node, and its empty result is an output.
struct Commit {
  static constexpr std::string_view name = "commit";
  static constexpr Role role = Role::control;

  Fields fields() { return {}; }  // NOLINT(readability-convert-member-functions-to-static)
  Types infer(const Operands& in) const;
};

/// Causal attention for a ragged batch of sequences whose keys and values lie in pages (Kwon and others, "Efficient
/// Memory Management for Large Language Model Serving with PagedAttention", 2023).
///
/// Inputs: q[tokens, heads, size]; k[pages, page, key heads, size]; v[pages, page, key heads, value size];
/// i32 page_table[sequences, width]; i32 lengths[sequences]; i32 query_offsets[sequences + 1], which rise from 0; and
/// optional sinks[heads], each one more score that has no value. The result is [tokens, heads, value size].
///
/// Sequence s has lengths[s] keys, in the pages that its row of the table lists. Its queries are the tokens from
/// query_offsets[s] to query_offsets[s + 1], and the last of them is at the last key. A query that sees no key, or is
/// in no sequence, gives zeros. What lies in a page past its sequence's length has no effect.
struct PagedAttention {
  static constexpr std::string_view name = "paged_attention";
  static constexpr Role role = Role::kernel;
  static constexpr Traits traits = {.multiplied_inputs = 3, .takes_any_float = true};
  double scale = 1;
  /// Unless it is 0, a scaled score s becomes softcap * tanh(s / softcap).
  double softcap = 0;
  /// Unless it is 0, a query sees only this many keys, of which its own is the last.
  int64_t window = 0;
  /// No sequence has more queries.
  Dim most_queries = 1;

  Fields fields() {
    return {{1, "scale", &scale}, {2, "softcap", &softcap}, {3, "window", &window}, {4, "most_queries", &most_queries}};
  }
  Types infer(const Operands& in) const;
  /// It counts every page of the table, since the lengths are not known.
  static Dim flops(const Types& in, const Types& out) {
    return 2 * (in[0].count() + out[0].count()) * in[3].shape[1] * in[1].shape[1];
  }
};

/// Draws an i32 token from each row of logits[rows, tokens]. Each row of the f32 settings[rows, 4] is as `Setting`
/// says. Tokens weigh exp(logit / temperature). Top-k keeps those that fewer than k others outweigh, and top-p then
/// keeps those whose heavier ones weigh less than p of the rest's total. The result is the first token at which the
/// running sum of the kept weights passes `uniform` times their total.
struct Sample {
  static constexpr std::string_view name = "sample";
  static constexpr Role role = Role::kernel;
  enum Setting : uint8_t {
    temperature,  ///< Positive.
    top_k,        ///< 0 keeps all.
    top_p,        ///< In (0, 1].
    uniform,      ///< In [0, 1).
    setting_count,
  };

  Fields fields() { return {}; }  // NOLINT(readability-convert-member-functions-to-static)
  Types infer(const Operands& in) const;
};

}  // namespace ingot::ops
