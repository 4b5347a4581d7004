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
  };

  /// Throws if the graph is no decoder.
  explicit Ports(const Graph& graph);

  /// Null if there is no such input.
  Value find(Kind kind) const;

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

/// What a model can take, and what a token costs.
struct ModelLimits {
  /// The tokens that it knows.
  int64_t vocabulary = 0;
  /// The most tokens that it can read in one sequence.
  int64_t context = 0;
  /// The bytes of weights that it reads for one token.
  int64_t weight_bytes = 0;

  explicit ModelLimits(const Graph& graph);
};

/// A merged decoder has a branch for the first tokens and one for the rest. This keeps the second.
GraphPtr with_past(const GraphPtr& graph);

}  // namespace ingot::generation
