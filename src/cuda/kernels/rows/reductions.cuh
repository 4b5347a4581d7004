// Reductions, softmax and normalisation over rows.
#pragma once
#include "rows/row.cuh"

enum class Reduction { sum, mean, product, min, max };

template <const RowsConfig& config, typename Problem, Reduction reduction>
struct Reduce {
  static INLINE void run(const Problem& p) {
    using T = Wide<typename Problem::Element>;
    const Row<config, Problem, false> row(p);
    Pack<T, config.width> result;
    if constexpr (reduction == Reduction::min) {
      result = row.reduce(highest<T>(), [](T a, T b) { return Exact::min(a, b); });
    } else if constexpr (reduction == Reduction::max) {
      result = row.reduce(lowest<T>(), [](T a, T b) { return Exact::max(a, b); });
    } else if constexpr (reduction == Reduction::product) {
      result = row.reduce(T(1), [](T a, T b) { return Exact::mul(a, b); });
    } else {
      result = row.sum([](T x, int) { return x; });
    }
    using Promoted = decltype(T() + 0);
    row.write_one([&](int e) {
      return reduction == Reduction::mean ? T(Exact::div<Promoted>(result[e], p.length())) : result[e];
    });
  }
};

/// NaN wins over any number.
template <const RowsConfig& config, typename Problem, bool largest>
struct ArgReduce {
  using T = Wide<typename Problem::Element>;
  struct Found {
    T value;
    Index position;
  };

  static INLINE Found better(Found a, Found b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    if (Exact::is_nan(a.value) != Exact::is_nan(b.value)) return Exact::is_nan(a.value) ? a : b;
    if (a.value < b.value || b.value < a.value) return (b.value < a.value) == largest ? a : b;
    return (a.position > b.position) == config.last_wins ? a : b;
  }

  static INLINE void run(const Problem& p) {
    const Row<config, Problem, false> row(p);
    const auto found = row.reduce(
        Found{0, -1}, [](T x, int, Index position) { return Found{x, position}; },
        [](Found a, Found b) { return better(a, b); });
    row.write_one([&](int e) { return i64(found[e].position < 0 ? 0 : found[e].position); });
  }
};

/// This is the safe softmax of three passes.
template <const RowsConfig& config, typename Problem, bool logarithmic>
struct Softmax {
  static INLINE void run(const Problem& p) {
    using Element = typename Problem::Element;
    using T = Wide<Element>;
    const Row<config, Problem, true> row(p);
    const auto top = row.reduce(lowest<T>(), [](T a, T b) { return Exact::max(a, b); });
    auto total = row.sum([&](T x, int e) { return Math<Element>::exp(x - top[e]); });
    EACH(e, config.width) total[e] = logarithmic ? Exact::log(total[e]) : 1 / total[e];
    row.write_each(
        [&](T x, int e) { return logarithmic ? x - top[e] - total[e] : Math<Element>::exp(x - top[e]) * total[e]; });
  }
};

/// This is layer norm with a two-pass variance if it is `centered`, and otherwise RMS norm.
template <const RowsConfig& config, typename Problem, bool centered>
struct Normalize {
  static INLINE void run(const Problem& p) {
    using T = Wide<typename Problem::Element>;
    const Row<config, Problem, true> row(p);
    const T share = T(1) / p.length();
    auto mean = splat<config.width>(T(0));
    if constexpr (centered) mean = row.sum([](T x, int) { return x; });
    EACH(e, config.width) mean[e] *= share;
    auto scale = row.sum([&](T x, int e) { return (x - mean[e]) * (x - mean[e]); });
    EACH(e, config.width) scale[e] = rsqrt(scale[e] * share + T(config.epsilon));
    row.write_each([&](T x, int e) { return (x - mean[e]) * scale[e]; });
  }
};
