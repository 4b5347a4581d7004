#pragma once

#include <array>

#include "reference/elements.hpp"

namespace ingot::reference {

template <typename Wide>
Wide dot(const Wide* a, const Wide* b, int64_t count) {
  // Several sums, so that no addition waits for the one before.
  std::array<Wide, 8> sums = {};
  int64_t i = 0;
  for (; i + std::ssize(sums) <= count; i += std::ssize(sums)) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] = plus(sums[lane], times(a[i + lane], b[i + lane]));
  }
  Wide total = 0;
  for (; i < count; ++i) total = plus(total, times(a[i], b[i]));
  for (const Wide sum : sums) total = plus(total, sum);
  return total;
}

/// An optional input, or `count` zeros.
template <typename Wide = double>
std::vector<Wide> widened_or_zeros(const std::vector<Tensor>& inputs, size_t position, int64_t count) {
  return position < inputs.size() ? widened<Wide>(inputs[position]) : std::vector<Wide>(count);
}

}  // namespace ingot::reference
