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
  /// This is a power of two.
  static constexpr Index run_length = config.run_length;
  static constexpr int lanes = config.lanes, searches = run_length == 1 ? 16 : greater(8 / lanes, 1);

  static INLINE bool is_smaller(Value a, Value b) { return a < b || (Exact::is_nan(b) && !Exact::is_nan(a)); }

  /// Equal elements keep their order.
  static INLINE bool goes_before(Value other, Value own, bool is_earlier) {
    const Value low = config.descending ? own : other, high = config.descending ? other : own;
    return is_earlier ? !is_smaller(high, low) : is_smaller(low, high);
  }

  /// Counts in the runs from `first` on. Their searches go in step, so that one's loads do not wait for another's.
  static INLINE Index count_before(const Problem& p, const Element* keys, i64 first, Index end, Index own_run,
                                   Value own) {
    Index counts[searches] = {}, total = 0;
    for (Index step = run_length; step > 0; step /= 2) {
      if (step > p.count()) continue;
      EACH(i, searches) {
        const i64 start = first + i64(i) * lanes * run_length, place = start + counts[i] + step - 1;
        const bool exists = start != own_run && place < end && counts[i] + step <= lesser(run_length, p.count());
        const Value other = widen(keys[exists ? place : own_run]);
        if (exists && goes_before(other, own, start < own_run)) counts[i] += step;
      }
    }
    EACH(i, searches) total += counts[i];
    return total;
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    // Threads past the end repeat the last element, since the shuffles need whole warps.
    const Index wanted = Index(blockIdx.x) * (config.threads / lanes) + threadIdx.x / lanes;
    const Index index = lesser(wanted, p.rows() * p.length() - 1);
    const Index row = index / p.length(), position = index % p.length(), row_start = index - position;
    const Index own_run = position - position % run_length;
    const Index begin = config.is_last ? 0 : position - position % config.merged_length;
    const Index end = config.is_last ? p.length() : begin + lesser<Index>(config.merged_length, p.length() - begin);
    const Element* keys = p.keys + row_start;
    const Value own = widen(keys[position]);

    const int lane = threadIdx.x % lanes;
    Index rank = position - own_run, before = 0;
    for (i64 first = begin + i64(lane) * run_length; first < end && rank + before < p.count();
         first += i64(searches) * lanes * run_length)
      before += count_before(p, keys, first, end, own_run, own);
    for (int distance = 1; distance < lanes; distance *= 2) before += shuffle_xor(before, distance);
    rank += before;
    if (rank >= p.count() || lane != 0 || index != wanted) return;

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
