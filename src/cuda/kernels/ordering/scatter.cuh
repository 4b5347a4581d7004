// An owner-computes scatter. A warp owns a range of the output: it copies that, then goes through all the indices and
// applies in order the updates that land there. So repeated indices need no atomics, and give the same bits on every
// run.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "ordering/config.hpp"

enum class Update { replace, add, mul, min, max };

/// The Problem gives the pointer `output`, `rows()`, `length()`, the `count()` of indices, each warp's `range()`, and
/// the elements `data(i)`, `index(i)` and `update(i)`.
template <const OrderingConfig& config, typename Problem, Update kind>
struct Scatter {
  template <typename T>
  static INLINE T updated(T old, T update) {
    switch (kind) {
      case Update::add: return Exact::add(old, update);
      case Update::mul: return Exact::mul(old, update);
      case Update::min: return Exact::min(old, update);
      case Update::max: return Exact::max(old, update);
      default: return update;
    }
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const int lane = threadIdx.x % 32;
    const Index begin = (Index(blockIdx.x) * (config.threads / 32) + threadIdx.x / 32) * p.range();
    const Index end = lesser(begin + p.range(), p.rows() * p.length());
    if (begin >= end) return;
#pragma unroll 8
    for (Index i = begin + lane; i < end; i += 32) store(p.output + i, p.data(i));

    const Index first_row = begin / p.length(), last_row = (end - 1) / p.length();
    for (Index first = 0; first < p.count(); first += 32) {
      const i64 own_row = first + lane < p.count() ? p.index(first + lane)[0] : -1;
      for (u32 hits = __ballot_sync(~0u, own_row >= first_row && own_row <= last_row); hits != 0; hits &= hits - 1) {
        const int hit = __ffs(hits) - 1;
        const Index start = __shfl_sync(~0u, Index(own_row), hit) * p.length();
        __syncwarp();
        for (Index i = greater(start, begin) + lane; i < lesser(start + p.length(), end); i += 32) {
          const auto update = p.update((first + hit) * p.length() + i - start)[0];
          p.output[i] = narrow<typename Problem::Element>(updated(widen(p.output[i]), update));
        }
      }
    }
  }
};
