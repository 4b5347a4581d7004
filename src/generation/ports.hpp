#pragma once

#include <optional>
#include <vector>

#include "engine/caches.hpp"

namespace ingot::generation {

/// What a decoder's inputs and outputs are for, going by the names that exporters give them.
struct Ports {
  enum class Kind : uint8_t {
    tokens,          ///< input_ids or decoder_input_ids: [batch, new tokens].
    mask,            ///< attention_mask or decoder_attention_mask: [batch, all tokens].
    positions,       ///< position_ids: [batch, new tokens].
    cache_position,  ///< [new tokens].
    earlier_count,   ///< write_indices: [batch].
    total_count,     ///< nonpad_kv_seqlen: [batch].
    has_past,        ///< use_cache_branch.
    state,           ///< past..., or a cache of fixed length, which an output of the run before feeds.
    other,           ///< A request gives it, as it does an encoder's result.
  };

  struct Input {
    Value value;
    Kind kind = Kind::other;
    /// Of a state: its output.
    size_t present = 0;

    bool follows_from_length() const { return kind != Kind::tokens && kind != Kind::state && kind != Kind::other; }
  };

  /// Throws if the graph is no decoder.
  explicit Ports(const Graph& graph);

  /// Null if there is no such input.
  Value find(Kind kind) const;
  bool takes_one_token() const { return find(Kind::tokens).size(1) == 1; }

  /// The symbols of the inputs that a generator fills, for one sequence with `earlier` tokens and `fresh` new ones. A
  /// fixed length that the model leaves open is `room`.
  Bindings sizes_for(int64_t earlier, int64_t fresh, int64_t room) const;
  /// Such an input, other than a state. `tokens` are the new ones.
  Tensor fill(const Input& input, int64_t earlier, std::span<const int32_t> tokens, int64_t room) const;

  std::vector<Input> inputs;
  size_t logits = 0;
  /// The states of fixed length, which TensorScatter updates.
  std::vector<KvCache> fixed_caches;
  /// The sizes of the states before the first token.
  Bindings first_sizes;
};

/// A merged decoder has a branch for the first tokens and one for the rest. This keeps the second.
GraphPtr with_past(const GraphPtr& graph);

}  // namespace ingot::generation
