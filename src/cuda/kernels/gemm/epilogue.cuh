// The epilogue of every GEMM: a scale and a bias for each column, and then the fused expression. The kernels differ
// only in how accumulators reach it and how its results leave.
#pragma once
#include "common/pack.cuh"

/// The Problem gives `finish(row, column, values)`, which takes the source's elements too if a kernel has loaded them.
template <typename Problem, typename T, int width, typename... Source>
INLINE auto apply_epilogue(const Problem& p, Index row, Index column, Pack<T, width> accumulators,
                           const Pack<T, width>& scale, const Pack<T, width>& bias, const Source&... source) {
  EACH(e, width) accumulators[e] = accumulators[e] * scale[e] + bias[e];
  return p.finish(row, column, accumulators, source...);
}

/// Names `width` neighbouring elements of the output. Past the edge it names the last ones and stores nothing, so that
/// no branch keeps the loads of several epilogues apart.
struct OutputVector {
  Index row, column;
  bool exists;
};

/// Applies the epilogue to `count` vectors and only then stores them, as the compiler may not move a load past a store.
/// `locate(i)` gives an OutputVector, and `accumulators(i)` what goes there. The Problem gives `scale(column)`,
/// `bias(column)`, `output_pitch()` and `write(index, results)`.
template <int count, typename Problem, typename Locate, typename Accumulators>
INLINE void store_accumulators(const Problem& p, Locate locate, Accumulators accumulators) {
  const auto finish = [&](int i) {
    const OutputVector to = locate(i);
    return apply_epilogue(p, to.row, to.column, accumulators(i), p.scale(to.column), p.bias(to.column));
  };
  decltype(finish(0)) results[count];
  EACH(i, count) results[i] = finish(i);
  EACH(i, count) {
    const OutputVector to = locate(i);
    if (to.exists) p.write(to.row * p.output_pitch() + to.column, results[i]);
  }
}
