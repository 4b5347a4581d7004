#pragma once

#include <functional>
#include <optional>

#include "passes/driver/copier.hpp"

// Finds the work on a padded batch of sequences whose results, for the padding, can reach no output.
namespace ingot {

/// A reader that heeds only some tokens: attention's keys under a padding mask, a masked pool, or a slice.
struct TokenFilter {
  /// What decides which; null for a slice.
  Value mask;
  /// Gives booleans that broadcast to [batch, length], from a copy of the mask in that graph.
  std::function<Value(Graph& graph, Value mask)> heeded;
};

struct Padding {
  Dim batch;
  Dim length;
  /// A token is padding if none of these heeds it. They heed at least one token of each sequence.
  std::vector<TokenFilter> filters;
  /// By node id: whether it works on each token alone, and its results for the padding do not matter.
  std::vector<bool> is_skippable;
  /// The attention layers with a padding mask whose results for the padding do not matter.
  std::vector<const Node*> attentions;

  /// How many of its first axes count tokens: 2 for [batch, length, ...], 1 for [batch * length, ...], or else 0.
  int token_axes(Value value) const;
};

/// Gives nothing unless a whole attention layer lies in such work.
std::optional<Padding> find_padding(const Graph& graph, const UseLists& use_lists);

}  // namespace ingot
