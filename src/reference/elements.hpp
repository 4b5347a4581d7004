#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "graph/ops/reductions.hpp"
#include "graph/tensor.hpp"

// Every element type is computed in one of three wide ones: double, int64_t or uint64_t.
namespace ingot::reference {

/// Converts the elements from `first` on, as Cast does.
template <typename Wide>
void load(const Tensor& from, int64_t first, std::span<Wide> to);
template <typename Wide>
void store(std::span<const Wide> from, const Tensor& to, int64_t first);

/// Calls `work` with a zero of the wide type that holds every value of `dtype`.
template <typename Work>
Tensor with_wide_type(DType dtype, Work work) {
  if (is_float(dtype)) return work(double{});
  return dtype == DType::u64 ? work(uint64_t{}) : work(int64_t{});
}

template <typename Wide = double>
std::vector<Wide> widened(const Tensor& tensor) {
  std::vector<Wide> values(tensor.count());
  load<Wide>(tensor, 0, values);
  return values;
}

template <typename Wide>
Tensor narrowed(const std::vector<Wide>& values, DType dtype, const Ints& shape) {
  Tensor result(dtype, shape);
  store<Wide>(values, result, 0);
  return result;
}

Tensor converted(const Tensor& tensor, DType dtype);

/// How many elements to widen at a time, so that they stay in the cache.
inline constexpr int64_t chunk_size = 1024;

/// Integers wrap round.
template <typename Wide>
using Wrapping = std::conditional_t<std::is_floating_point_v<Wide>, Wide, uint64_t>;

template <typename Wide>
Wide plus(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) + static_cast<Wrapping<Wide>>(b));
}

template <typename Wide>
Wide times(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) * static_cast<Wrapping<Wide>>(b));
}

/// One step of a reduction. A mean is summed.
template <typename Wide>
Wide combined(Reduction reduction, Wide total, Wide next) {
  switch (reduction) {
    case Reduction::product: return times(total, next);
    case Reduction::min: return next < total || std::isnan(next) ? next : total;
    case Reduction::max: return next > total || std::isnan(next) ? next : total;
    default: return plus(total, next);
  }
}

/// What a reduction of elements of `dtype` starts from.
template <typename Wide>
Wide identity(Reduction reduction, DType dtype) {
  if (reduction != Reduction::min && reduction != Reduction::max) return reduction == Reduction::product ? 1 : 0;
  const bool largest = reduction == Reduction::min;
  if constexpr (std::is_floating_point_v<Wide>) {
    return largest ? std::numeric_limits<Wide>::infinity() : -std::numeric_limits<Wide>::infinity();
  } else {
    if (dtype == DType::boolean) return largest ? 1 : 0;
    const uint64_t ones = ~uint64_t{0} >> (64 - bits_of(dtype));
    if (is_unsigned(dtype)) return static_cast<Wide>(largest ? ones : 0);
    return static_cast<Wide>(largest ? ones >> 1 : ~(ones >> 1));
  }
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Steps `index` to the next place of `shape` in row-major order. After the last, returns false and starts again.
inline bool advance(Ints& index, const Ints& shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// Row-major, in elements. An axis of size 1 has stride 0, so that it broadcasts.
Ints strides_of(const Ints& shape);
/// The sum of the products, over the axes that `index` has.
int64_t offset_of(const Ints& index, const Ints& strides);

}  // namespace ingot::reference
