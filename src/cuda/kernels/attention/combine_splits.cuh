// The reduction of split-KV attention: it weighs each split's output by its share of the softmax's sum.
#pragma once
#include "attention/config.hpp"
#include "common/functions.cuh"
#include "common/grid.cuh"

/// The Problem gives the pointers `partial_outputs`, `log_sums` and `query_offsets`; `sinks(head)` if there are any;
/// `tokens()`, `heads()` and `sequences()`; and `write(index, results)`.
template <const CombineConfig& config, typename Problem>
struct CombineSplits {
  static constexpr int width = 8, lanes = config.lanes(), own_splits = config.splits / lanes;

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    const Index count = p.tokens() * p.heads() * config.value_size;
    const Index index = (Index(blockIdx.x) * (config.threads / lanes) + threadIdx.x / lanes) * width;
    const Index row = lesser(index, count - 1) / config.value_size, column = index % config.value_size;
    wait_for_prerequisite_grids();

    f32 log_sums[own_splits];
    Pack<f32, width> partials[own_splits];
    EACH(i, own_splits) {
      const Index partial = row * config.splits + i * lanes + threadIdx.x % lanes;
      log_sums[i] = p.log_sums[partial];
      partials[i] = load<width>(p.partial_outputs + partial * config.value_size + column);
    }
    // No block has written the partial outputs of a token that is in no sequence.
    const bool is_padding = row / p.heads() >= p.query_offsets[p.sequences()];
    f32 sink = -infinity();
    if constexpr (config.has_sinks) sink = f32(p.sinks(row % p.heads())[0]) * 1.44269504f;
    f32 largest = fmaxf(sink, -3e38f);
    EACH(i, own_splits) largest = fmaxf(largest, log_sums[i]);
    for (int mask = 1; mask < lanes; mask *= 2) largest = fmaxf(largest, shuffle_xor(largest, mask));

    f32 total = 0;
    auto output = splat<width>(0.0f);
    EACH(i, own_splits) {
      const f32 weight = Approx::exp2(log_sums[i] - largest);
      total += weight;
      EACH(e, width) output[e] += weight * partials[i][e];
    }
    for (int mask = 1; mask < lanes; mask *= 2) {
      total += shuffle_xor(total, mask);
      EACH(e, width) output[e] += shuffle_xor(output[e], mask);
    }
    total += Approx::exp2(sink - largest);
    EACH(e, width) output[e] = is_padding || total == 0 ? 0 : output[e] * Approx::reciprocal(total);
    if (index < count && threadIdx.x % lanes == 0) p.write(index, output);
  }
};
