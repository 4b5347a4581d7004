// Sorting by counting: an element's rank is the number that go before it. That is quadratic in the length of a row, but
// wholly parallel, and when only the first few are wanted most threads stop early.
#pragma once
#include "functions.cuh"

template <typename T>
INLINE bool is_smaller(T a, T b) {
  return a < b || (Exact::is_nan(b) && !Exact::is_nan(a));
}

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index place = Index(blockIdx.x) * threads + threadIdx.x;
  if (place >= p.rows() * p.length()) return;
  const Index row = place / p.length(), position = place % p.length();
  const Element* elements = p.input + row * p.length();
  const auto own = widen(elements[position]);

  Index rank = 0;
  for (Index first = 0; first < p.length() && rank < p.count(); first += 16) {
    EACH(i, 16) {
      if (first + i >= p.length()) break;
      const auto other = widen(elements[first + i]);
      const auto low = descending ? own : other, high = descending ? other : own;
      rank += first + i < position ? !is_smaller(high, low) : is_smaller(low, high);
    }
  }
  if (rank < p.count()) p.output[row * p.count() + rank] = position;
}
