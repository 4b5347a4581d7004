#include "generation/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "graph/build.hpp"

namespace ingot::generation {

void Sampling::check() const {
  require(temperature >= 0 && std::isfinite(temperature), "the temperature must be finite and not negative, but is {}",
          temperature);
  require(top_k >= 0, "top_k must not be negative, but is {}", top_k);
  require(top_p > 0 && top_p <= 1, "top_p must be more than 0 and at most 1, but is {}", top_p);
}

std::array<float, ops::Sample::setting_count> Sampling::settings(float uniform) const {
  constexpr double least = 1e-20;
  constexpr double most = 1e20;
  return {static_cast<float>(std::clamp(temperature, least, most)),
          static_cast<float>(std::min<int64_t>(top_k, INT32_MAX)), static_cast<float>(std::max(top_p, least)), uniform};
}

void add_token_outputs(Value logits, Value settings) {
  Graph& graph = *logits.node->graph;
  graph.set_origins({"sampling"});
  const Value is_finite = less(abs(reduce(Reduction::max, logits, {1})), std::numeric_limits<double>::infinity());
  graph.add_output("likeliest", select(is_finite, cast(add_op(ops::ArgReduce{1}, {logits}), DType::i32), no_token));
  graph.add_output("drawn", add_op(ops::Sample{}, {slice(logits, 0, 0, settings.size(0)), settings}));
}

}  // namespace ingot::generation
