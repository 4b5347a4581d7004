#pragma once

#include <array>

#include "graph/graph.hpp"
#include "graph/ops/decoding.hpp"

namespace ingot::generation {

struct Sampling {
  /// 0 takes the likeliest token.
  double temperature = 0;
  /// 0 keeps all.
  int64_t top_k = 0;
  double top_p = 1;
  uint64_t seed = 0;

  bool is_greedy() const { return temperature == 0 || top_k == 1; }
  void check() const;

  /// A row of the settings of `ops::Sample`.
  std::array<float, ops::Sample::setting_count> settings(float uniform) const;
};

/// Stands for the likeliest token where the largest logit is NaN or infinite.
inline constexpr int32_t no_token = -1;

/// Adds two i32 outputs: the likeliest token of each row of `logits`, and a drawn one for each row of `settings`. So
/// when no request samples there are no settings, and nothing is drawn.
void add_token_outputs(Value logits, Value settings);

}  // namespace ingot::generation
