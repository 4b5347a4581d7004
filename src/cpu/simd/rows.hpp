#pragma once

#include "cpu/simd/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <auto combine>
HWY_INLINE float fold_lanes(Vector x) {
  const hn::RebindToSigned<decltype(floats)> integers;
  INGOT_UNROLL for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const auto partners = hn::IndicesFromVec(floats, hn::Iota(integers, 0) ^ hn::Set(integers, distance));
    x = combine(x, hn::TableLookupLanes(x, partners));
  }
  return hn::GetLane(x);
}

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
  return fold_lanes<combine>(total);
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
  HWY_INLINE Vector operator()(Vector x) const { return exp_of_negative(x - splat(center)); }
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

/// This may miss a NaN, whose weight is NaN all the same.
HWY_INLINE Vector greater(Vector a, Vector b) { return hn::Max(a, b); }

/// Replaces each vector of x by `edit(vector, place, elements left)`, and combines the results. It edits four at a
/// time, since a long chain of dependent instructions leaves the processor idle.
template <auto combine, typename Edit>
HWY_INLINE float edit_and_fold(float* x, int64_t count, float identity, const Edit& edit) {
  Vector total = splat(identity);
  int64_t at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    Vector parts[4];
    INGOT_UNROLL for (int i = 0; i < 4; ++i) parts[i] = edit(load(x + at + i * lanes), at + i * lanes, lanes);
    INGOT_UNROLL for (int i = 0; i < 4; ++i) store(parts[i], x + at + i * lanes);
    total = combine(total, combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])));
  }
  for (; at < count; at += lanes) {
    const Vector part = edit(load(x + at, count - at), at, count - at);
    store(part, x + at, count - at);
    total = combine(total, hn::IfThenElse(hn::FirstN(floats, count - at), part, splat(identity)));
  }
  return fold_lanes<combine>(total);
}

struct ScaleAndMask {
  float scale = 1;
  const float* mask = nullptr;

  HWY_INLINE Vector operator()(Vector x, int64_t at, int64_t available) const {
    return hn::MulAdd(x, splat(scale), mask != nullptr ? load(mask + at, available) : splat(0));
  }
};

struct Weigh {
  float largest = 0;
  HWY_INLINE Vector operator()(Vector x, int64_t /*at*/, int64_t /*available*/) const {
    return exp_of_negative(x - splat(largest));
  }
};

inline float online_softmax(float* x, float scale, const float* mask, int64_t count, OnlineSoftmax& state) {
  const float largest = std::max(state.largest, edit_and_fold<greater>(x, count, -infinity, ScaleAndMask{scale, mask}));
  const float total = edit_and_fold<add>(x, count, 0, Weigh{largest == -infinity ? 0 : largest});
  const float shrinkage = largest == state.largest || state.total == 0 ? 1 : std::exp(state.largest - largest);
  state = {largest, state.total * shrinkage + total};
  return shrinkage;
}

inline void normalize(const float* x, float* y, int64_t count, float epsilon, bool centered) {
  const auto size = static_cast<float>(count);
  const float mean = centered ? sum_of(x, count) / size : 0;
  const float variance = fold<add>(x, count, 0, SquaredDistance{mean}) / size;
  map_row(x, y, count, Rescale{mean, 1 / std::sqrt(variance + epsilon)});
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
