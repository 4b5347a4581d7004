#pragma once

#include "cpu/simd/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// Combines `term(x)` over a row, a stretch at a time so that a long sum keeps its precision.
template <auto combine, typename Term>
HWY_INLINE float fold(const float* x, int64_t count, float identity, const Term& term) {
  constexpr int64_t stretch = 256 * lanes;
  Vector total = splat(identity);
  int64_t at = 0;
  while (at + 4 * lanes <= count) {
    Vector parts[4] = {splat(identity), splat(identity), splat(identity), splat(identity)};
    for (const int64_t end = std::min(count, at + stretch); at + 4 * lanes <= end; at += 4 * lanes) {
      INGOT_UNROLL for (int i = 0; i < 4; ++i) parts[i] = combine(parts[i], term(load(x + at + i * lanes)));
    }
    total = combine(total, combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])));
  }
  for (; at < count; at += lanes) {
    const Vector terms = term(load(x + at, count - at));
    total = combine(total, hn::IfThenElse(hn::FirstN(floats, count - at), terms, splat(identity)));
  }
  const hn::RebindToSigned<decltype(floats)> integers;
  INGOT_UNROLL for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const auto partners = hn::IndicesFromVec(floats, hn::Iota(integers, 0) ^ hn::Set(integers, distance));
    total = combine(total, hn::TableLookupLanes(total, partners));
  }
  return hn::GetLane(total);
}

HWY_INLINE Vector itself(Vector x) { return x; }

inline float sum_of(const float* x, int64_t count) { return fold<add>(x, count, 0, itself); }
inline float product_of(const float* x, int64_t count) { return fold<mul>(x, count, 1, itself); }
inline float min_of(const float* x, int64_t count) { return fold<minimum>(x, count, infinity, itself); }
inline float max_of(const float* x, int64_t count) { return fold<maximum>(x, count, -infinity, itself); }

template <typename Term>
HWY_INLINE void map_row(const float* x, float* y, int64_t count, const Term& term) {
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) store(term(load(x + at)), y + at);
  if (at < count) store(term(load(x + at, count - at)), y + at, count - at);
}

/// (x - center) * factor + shift
struct Rescale {
  float center = 0;
  float factor = 1;
  float shift = 0;

  HWY_INLINE Vector operator()(Vector x) const { return hn::MulAdd(x - splat(center), splat(factor), splat(shift)); }
};

struct ExponentialOf {
  float center = 0;
  HWY_INLINE Vector operator()(Vector x) const { return exp(x - splat(center)); }
};

struct SquaredDistance {
  float center = 0;
  HWY_INLINE Vector operator()(Vector x) const { return (x - splat(center)) * (x - splat(center)); }
};

inline float softmax(const float* x, float* y, int64_t count, bool log) {
  const float largest = max_of(x, count);
  map_row(x, y, count, ExponentialOf{largest});
  const float total = sum_of(y, count);
  map_row(log ? x : y, y, count, log ? Rescale{largest, 1, -std::log(total)} : Rescale{0, 1 / total});
  return largest;
}

inline void normalize(const float* x, float* y, int64_t count, float epsilon, bool centered) {
  const auto size = static_cast<float>(count);
  const float mean = centered ? sum_of(x, count) / size : 0;
  const float variance = fold<add>(x, count, 0, SquaredDistance{mean}) / size;
  map_row(x, y, count, Rescale{mean, 1 / std::sqrt(variance + epsilon)});
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
