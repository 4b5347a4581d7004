#pragma once

#include "generation/ports.hpp"

// A step graph does one step of a decoder for a ragged batch of sequences, with their keys and values in pages.
//
// It is the model's own step for a batch of sequences that each get one token. Only attention looks at earlier tokens,
// so once that reads from pages, the rows of that batch may as well be several tokens of one sequence.
namespace ingot::generation {

inline constexpr int64_t page_tokens = 16;

/// The inputs of a step graph. Its outputs are those of `add_token_outputs`, for each sequence's last token, and a
/// Commit.
namespace step_input {
enum : uint8_t {
  tokens,         ///< i32[tokens]
  positions,      ///< i32[tokens]: in their sequences.
  totals,         ///< i32[tokens]: the lengths of their sequences, with any prompt that is still to be read.
  slots,          ///< i32[tokens]: in the cache, or -1 for padding.
  lengths,        ///< i32[sequences], as for PagedAttention, as are the next two.
  query_offsets,  ///< Every sequence has a token.
  page_table,
  settings,  ///< As for Sample, with a row for every sequence or for none.
  caches,    ///< And on: for each layer, a state[pages, page_tokens, 2 * key heads, size] of keys and then values.
};
}  // namespace step_input

/// Throws, with the reason, if the model remembers earlier tokens in any other way than by causal attention.
GraphPtr make_step_graph(const Graph& model, int64_t context);

}  // namespace ingot::generation
