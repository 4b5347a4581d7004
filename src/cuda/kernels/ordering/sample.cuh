// Draws a token from each row of logits, with no sort: top-k and top-p are thresholds on the weights, which a radix
// select finds. Sums are in fixed point, so they do not depend on the order of the threads.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "ordering/config.hpp"

/// A block takes one row. The Problem gives `length()`, `logits(row, token)`, `settings(row, 0)`, which has all four,
/// and the pointer `output`.
template <const OrderingConfig& config, typename Problem, int width>
struct Sample {
  static constexpr int threads = config.threads, digit_bits = 10;
  static_assert(threads == 1 << digit_bits, "Each thread takes one bin of a histogram.");

  const Problem& p;
  f32 temperature = 1, largest = 0;
  /// The weights below this are not kept.
  f32 least = 0;

  template <typename T>
  struct Scanned {
    T inclusive, total;
  };

  /// Scans one value of each thread of the block.
  template <typename T, typename Combine>
  static INLINE Scanned<T> scan(T x, Combine combine) {
    __shared__ T warp_totals[threads / 32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const auto scan_warp = [&](T value) {
      EACH(bit, 5) {
        const T lower = __shfl_sync(~0u, value, lane - (1 << bit));
        if (lane >= 1 << bit) value = combine(lower, value);
      }
      return value;
    };
    x = scan_warp(x);
    __syncthreads();
    if (lane == 31) warp_totals[warp] = x;
    __syncthreads();
    const T warps = scan_warp(warp_totals[lane]), before = __shfl_sync(~0u, warps, warp - 1);
    return {warp > 0 ? combine(before, x) : x, __shfl_sync(~0u, warps, 31)};
  }

  template <typename T>
  static INLINE Scanned<T> running_sum(T x) {
    return scan(x, [](T a, T b) { return a + b; });
  }

  /// Calls `visit(token, logit)` for the tokens from `first` to `end`, a vector at each `step`.
  template <typename Visit>
  INLINE void for_each_logit(Visit visit, Index first, Index end, Index step) const {
#pragma unroll 4
    for (Index token = first; token < end; token += step) {
      const auto logits = p.logits(blockIdx.x, token);
      EACH(e, width) visit(token + e, f32(logits[e]));
    }
  }

  template <typename Visit>
  INLINE void for_each_logit(Visit visit) const {
    for_each_logit([&](Index, f32 logit) { visit(logit); }, threadIdx.x * width, p.length(), threads * width);
  }

  /// It is at most 1, so its bits order as it does, and three digits hold them.
  INLINE f32 weight_of(f32 logit) const {
    const f32 weight = lesser(Approx::exp2((logit - largest) * (1.44269504f / temperature)), 1.0f);
    return weight >= least ? weight : 0;
  }

  /// Raises `least` as far as the kept weights still measure `wanted(their measure now)`.
  template <typename Measure, typename Wanted>
  INLINE void keep_heaviest(Measure measure, Wanted wanted) {
    __shared__ u32 histogram[threads], found_digit, still_wanted;
    u32 prefix = 0, remaining = 0;
    for (int shift = 2 * digit_bits; shift >= 0; shift -= digit_bits) {
      const u32 digit = threads - 1 - threadIdx.x;
      histogram[digit] = 0;
      if (digit == 0) found_digit = still_wanted = 0;
      __syncthreads();
      for_each_logit([&](f32 logit) {
        const f32 weight = weight_of(logit);
        const u32 digits = __float_as_uint(weight) >> shift;
        if (weight > 0 && digits >> digit_bits == prefix) atomicAdd(histogram + digits % threads, measure(weight));
      });
      __syncthreads();
      const u32 own = histogram[digit];
      const Scanned<u32> heavier = running_sum(own);
      if (shift == 2 * digit_bits) remaining = wanted(heavier.total);
      if (heavier.inclusive - own < remaining && remaining <= heavier.inclusive) {
        found_digit = digit;
        still_wanted = remaining - (heavier.inclusive - own);
      }
      __syncthreads();
      prefix = prefix << digit_bits | found_digit;
      remaining = still_wanted;
      __syncthreads();
    }
    least = fmaxf(least, __uint_as_float(prefix));
  }

  /// Each thread sums a run of tokens, and the one whose run holds the draw goes through it again.
  template <typename Measure>
  INLINE void draw(Measure measure, f32 uniform) const {
    const Index run = ceil_div(p.length(), threads * width) * width;
    const Index first = lesser<Index>(threadIdx.x * run, p.length()), end = lesser(first + run, p.length());
    u32 own = 0;
    for_each_logit([&](Index, f32 logit) { own += measure(weight_of(logit)); }, first, end, width);
    const Scanned<u32> sums = running_sum(own);
    if (sums.total == 0 && threadIdx.x == 0) p.output[blockIdx.x] = 0;
    const u32 target = lesser(u32(f64(fminf(fmaxf(uniform, 0), 1)) * sums.total), sums.total - 1);
    u32 reached = sums.inclusive - own;
    if (target < reached || target >= sums.inclusive) return;
    for_each_logit(
        [&](Index token, f32 logit) {
          const u32 before = reached;
          reached += measure(weight_of(logit));
          if (before <= target && target < reached) p.output[blockIdx.x] = token;
        },
        first, end, width);
  }

  INLINE void sample(f32 top_k, f32 top_p, f32 uniform) {
    f32 own = -infinity();
    for_each_logit([&](f32 logit) { own = fmaxf(own, logit); });
    largest = scan(own, [](f32 a, f32 b) { return fmaxf(a, b); }).total;
    if (top_k >= 1 && top_k < p.length()) keep_heaviest([](f32) { return 1u; }, [&](u32) { return u32(top_k); });

    own = 0;
    for_each_logit([&](f32 logit) { own += weight_of(logit); });
    const f32 unit = 0x1p31f / greater(running_sum(own).total, 1.0f);
    const auto fixed_point = [&](f32 weight) { return __float2uint_rn(weight * unit); };
    if (top_p < 1)
      keep_heaviest(fixed_point, [&](u32 total) { return greater(u32(f64(fmaxf(top_p, 0)) * total), 1u); });
    draw(fixed_point, uniform);
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Pack<f32, 4> settings = p.settings(blockIdx.x, 0);
    Sample{p, settings[0]}.sample(settings[1], settings[2], settings[3]);
  }
};
