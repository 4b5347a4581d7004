// An inclusive scan along rows. A block walks along one row, an element for each thread at a time.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "ordering/config.hpp"

/// The Problem gives the pointer `output`, `length()` and `element(index)`.
template <const OrderingConfig& config, typename Problem, bool multiplies>
struct Scan {
  using Element = typename Problem::Element;
  using Value = Wide<Element>;

  static INLINE Value combine(Value a, Value b) { return multiplies ? Exact::mul(a, b) : Exact::add(a, b); }

  /// Each step of the butterfly joins two aligned runs of lanes, and puts the lower one's total before the upper one.
  static INLINE Value warp_scan(Value& prefix) {
    Value total = prefix;
    EACH(bit, 5) {
      const Value other = shuffle_xor(total, 1 << bit);
      if (threadIdx.x >> bit & 1) prefix = combine(other, prefix);
      total = combine(other, total);
    }
    return total;
  }

  static INLINE void run(const Problem& p) {
    __shared__ Value warp_totals[config.threads / 32];
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index start = Index(blockIdx.x) * p.length();
    const Value identity = multiplies ? 1 : 0;
    Value carry = identity;
    for (Index first = 0; first < p.length(); first += config.threads) {
      const Index position = first + threadIdx.x;
      Value prefix = position < p.length() ? p.element(start + position)[0] : identity;
      const Value total = warp_scan(prefix);
      __syncthreads();
      if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = total;
      __syncthreads();
      EACH(warp, config.threads / 32) {
        if (warp == threadIdx.x / 32) prefix = combine(carry, prefix);
        carry = combine(carry, warp_totals[warp]);
      }
      if (position < p.length()) p.output[start + position] = narrow<Element>(prefix);
    }
  }
};
