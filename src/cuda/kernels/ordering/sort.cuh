// One pass of a multiway merge sort by ranks. An element's rank is its position in its own run plus the number that go
// before it in each of the others, found by binary search. No run keeps more than the `count` that are wanted, so in a
// top-k most threads stop early.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "ordering/config.hpp"

/// The Problem gives `rows()`, `length()`, `count()`, and the pointers `keys`, `origins` after the first pass, and
/// either `next_keys` and `next_origins` or `output`.
template <const SortConfig& config, typename Problem>
struct MergeSort {
  using Element = typename Problem::Element;
  using Value = Wide<Element>;
  static constexpr Index run_length = config.run_length;

  static INLINE bool is_smaller(Value a, Value b) { return a < b || (Exact::is_nan(b) && !Exact::is_nan(a)); }

  /// Equal elements keep their order.
  static INLINE bool goes_before(Value other, Value own, bool is_earlier) {
    const Value low = config.descending ? own : other, high = config.descending ? other : own;
    return is_earlier ? !is_smaller(high, low) : is_smaller(low, high);
  }

  static INLINE Index count_before(const Element* run, Index length, Value own, bool is_earlier) {
    Index low = 0, high = length;
    while (low < high) {
      const Index middle = (low + high) / 2;
      if (goes_before(widen(run[middle]), own, is_earlier)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index index = Index(blockIdx.x) * config.threads + threadIdx.x;
    if (index >= p.rows() * p.length()) return;
    const Index row = index / p.length(), position = index % p.length(), row_start = index - position;
    const Index own_run = position - position % run_length;
    Index rank = position - own_run;
    if (rank >= p.count()) return;

    const Index begin = config.is_last ? 0 : position - position % config.merged_length;
    const Index end = config.is_last ? p.length() : begin + lesser<Index>(config.merged_length, p.length() - begin);
    const Element* keys = p.keys + row_start;
    const Value own = widen(keys[position]);
    if constexpr (run_length == 1) {
      for (Index first = begin; first < end && rank < p.count(); first += 16) {
        EACH(i, 16) {
          if (first + i < end) rank += goes_before(widen(keys[first + i]), own, first + i < position);
        }
      }
    } else {
      for (Index first = begin; first < end && rank < p.count(); first += run_length) {
        if (first == own_run) continue;
        rank += count_before(keys + first, lesser(lesser(run_length, end - first), p.count()), own, first < own_run);
      }
    }
    if (rank >= p.count()) return;

    i64 origin = position;
    if constexpr (run_length > 1) origin = p.origins[index];
    if constexpr (config.is_last) {
      p.output[row * p.count() + rank] = origin;
    } else {
      p.next_keys[row_start + begin + rank] = keys[position];
      p.next_origins[row_start + begin + rank] = origin;
    }
  }
};
