// One stage of a merge sort in which every element finds its own place. A row is made of sorted runs of `run_length`,
// and each `group_length` elements become one run of the next stage. An element's rank in its group is its place in its
// own run plus the number that go before it in each of the others, found by bisection. In the first stage a run is one
// element. No run keeps more than the `count` that are wanted, so when those are few most threads stop early.
#pragma once
#include "functions.cuh"

template <typename T>
INLINE bool is_smaller(T a, T b) {
  return a < b || (Exact::is_nan(b) && !Exact::is_nan(a));
}

/// Equal elements keep their order.
template <typename T>
INLINE bool goes_before(T other, T own, bool is_earlier) {
  const T low = descending ? own : other, high = descending ? other : own;
  return is_earlier ? !is_smaller(high, low) : is_smaller(low, high);
}

INLINE Index least(Index a, Index b) { return a < b ? a : b; }

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index place = Index(blockIdx.x) * threads + threadIdx.x;
  if (place >= p.rows() * p.length()) return;
  const Index row = place / p.length(), position = place % p.length(), row_start = place - position;
  const Index own_run = position - position % run_length;
  Index rank = position - own_run;
  if (rank >= p.count()) return;

  const Index group = is_last ? 0 : position - position % group_length;
  const Index end = is_last ? p.length() : group + least(group_length, p.length() - group);
  const Element* keys = p.keys + row_start;
  const auto own = widen(keys[position]);
  if constexpr (run_length == 1) {
    for (Index first = group; first < end && rank < p.count(); first += 16) {
      EACH(i, 16) {
        if (first + i < end) rank += goes_before(widen(keys[first + i]), own, first + i < position);
      }
    }
  } else {
    for (Index first = group; first < end && rank < p.count(); first += run_length) {
      if (first == own_run) continue;
      Index low = 0, high = least(least(run_length, end - first), p.count());
      while (low < high) {
        const Index middle = (low + high) / 2;
        if (goes_before(widen(keys[first + middle]), own, first < own_run)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      rank += low;
    }
  }
  if (rank >= p.count()) return;

  i64 origin = position;
  if constexpr (run_length > 1) origin = p.origins[place];
  if constexpr (is_last) {
    p.output[row * p.count() + rank] = origin;
  } else {
    p.next_keys[row_start + group + rank] = keys[position];
    p.next_origins[row_start + group + rank] = origin;
  }
}
