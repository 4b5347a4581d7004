// The input of `Gemv` in shared memory, normalised on the way if the config says so. Every block computes it again,
// which costs less than a kernel of its own would.
#pragma once
#include "common/grid.cuh"
#include "common/pack.cuh"
#include "gemv/config.hpp"

/// The Problem gives `m()` and `x(row, k)`, 8 elements at a time. With a norm, `x` is the norm's operand, and
/// `after_norm(row, k, values)` gives the input.
template <const GemvConfig& config, typename Problem>
struct StagedInput {
  using Operand = typename Problem::Element;
  using Values = Pack<f32, 8>;
  static constexpr auto storage = config.shared_storage();
  static constexpr int threads = config.threads(), warps = threads / 32, tokens = config.tokens;
  static constexpr int vectors = config.padded_k() / 8, own_vectors = ceil_div(vectors, threads);
  static constexpr int vectors_per_chunk = config.packing.chunk_k() / 8;

  /// The ith vectors of a step's four chunks lie together, so that a warp reads them with no bank conflict.
  static INLINE Operand* at(int token, int chunk, int i) {
    const int vector = (chunk / 4 * vectors_per_chunk + i) * 4 + chunk % 4;
    return shared_pointer<Operand>(storage.input) + token * config.input_pitch() + 8 * vector;
  }

  static INLINE f32& chunk_sum(int token, int chunk) {
    return shared_pointer<f32>(storage.chunk_sums)[chunk * tokens + token];
  }

  static INLINE int own_k(int i) { return 8 * (i * threads + threadIdx.x); }

  /// `slot` must differ between calls, since there is no barrier after the reads.
  template <typename Term>
  static INLINE f32 mean_over_k(const Values (&x)[own_vectors], int slot, Term term) {
    f32 sum = 0;
    EACH(i, own_vectors) {
      if (own_k(i) < config.k) EACH(e, 8) sum += term(x[i][e]);
    }
    EACH(bit, 5) sum += shuffle_xor(sum, 1 << bit);
    f32* warp_sums = shared_pointer<f32>(storage.warp_sums) + slot * warps;
    if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    EACH(warp, warps) sum += warp_sums[warp];
    return sum * (1.0f / config.k);
  }

  static INLINE void normalize(const Problem& p, Index row, int token, Values (&x)[own_vectors]) {
    const f32 mean = config.centered ? mean_over_k(x, 2 * token, [](f32 value) { return value; }) : 0;
    const f32 variance = mean_over_k(x, 2 * token + 1, [&](f32 value) { return (value - mean) * (value - mean); });
    const f32 scale = rsqrtf(variance + f32(config.epsilon));
    EACH(i, own_vectors) {
      EACH(e, 8) x[i][e] = (x[i][e] - mean) * scale;
      x[i] = p.after_norm(row, lesser(own_k(i), config.k - 8), x[i]);
    }
  }

  /// Brings the norm's gain to the cache.
  static INLINE void prefetch_weights(const Problem& p) {
    if constexpr (config.normalizes) EACH(i, own_vectors) p.prefetch_norm(0, lesser(own_k(i), config.k - 8));
  }

  /// Neighbouring threads hold the vectors of a chunk. The sum is of what the MMA will see.
  static INLINE void stage_chunk_sum(int token, int vector, const Values& x) {
    f32 sum = 0;
    EACH(e, 4) {
      const auto rounded = unpack_pair<Operand>(pack_pair<Operand>(x[2 * e], x[2 * e + 1]));
      sum += rounded[0] + rounded[1];
    }
    for (int mask = 1; mask < vectors_per_chunk; mask *= 2) sum += shuffle_xor(sum, mask);
    if (vector < vectors && vector % vectors_per_chunk == 0) chunk_sum(token, vector / vectors_per_chunk) = sum;
  }

  /// Place e of each vector gets its element `Mma::element_at(e)`.
  template <typename Mma>
  static INLINE void stage(const Problem& p, Index first_row) {
    if (config.scales_late() && threadIdx.x < config.packing.step_k() / 8)
      store(shared_pointer<Operand>(storage.zeros) + 8 * threadIdx.x, splat<8>(0.0f));
#pragma unroll 2
    for (int token = 0; token < tokens; ++token) {
      const Index row = lesser(first_row + token, p.m() - 1);
      Values x[own_vectors];
      EACH(i, own_vectors) x[i] = p.x(row, lesser(own_k(i), config.k - 8));
      if constexpr (config.normalizes) normalize(p, row, token, x);
      EACH(i, own_vectors) {
        const int vector = own_k(i) / 8;
        Values ordered;
        EACH(e, 8) ordered[e] = own_k(i) < config.k ? x[i][Mma::element_at(e)] : 0;
        if (vector < vectors) store(at(token, vector / vectors_per_chunk, vector % vectors_per_chunk), ordered);
        if constexpr (config.scales_late()) stage_chunk_sum(token, vector, ordered);
      }
    }
    __syncthreads();
  }
};
