// One thread's share of a row, and the block reductions over it.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "rows/config.hpp"

/// The Problem gives `rows()`, `length()`, `element(row, position)` and `write(index, results)`. If the output keeps
/// the input's shape, it also gives `index_of(row, position)`, `finish(row, position, values, term)` and
/// `prefetch_fixed(row, position)`. If not, it gives `finish(row, values)`.
template <const RowsConfig& config, typename Problem, bool keeps_shape>
struct Row {
  using Element = typename Problem::Element;
  using Value = Wide<Element>;
  static constexpr int width = config.width, cached = config.cached_vectors, groups = config.groups();
  static constexpr int position_step = config.position_step(), row_step = config.row_step();
  using Values = Pack<Value, width>;

  const Problem& p;
  /// This is the thread's number among those that share the row.
  int rank;
  Index index;
  /// Threads past the last row repeat it, so that all take part in the shuffles.
  bool exists;
  Values cache[greater(cached, 1)];

  INLINE explicit Row(const Problem& problem) : p(problem) {
    rank = config.contiguous ? threadIdx.x % config.threads_per_row : threadIdx.x / groups;
    const u32 group = config.contiguous ? threadIdx.x / config.threads_per_row : threadIdx.x % groups;
    index = (Index(block_index(p)) * groups + group) * row_step;
    exists = index < p.rows();
    index = lesser(index, p.rows() - row_step);

    launch_dependent_grids();
    // Every prefetch of a line queues at one slice of the L2 cache, so only one row's threads of the first blocks ask.
    if constexpr (cached > 0) {
      if (blockIdx.x < config.prefetching_blocks && (!config.contiguous || threadIdx.x < config.threads_per_row))
        EACH(i, cached) p.prefetch_fixed(index, clamped_position(i));
    }
    wait_for_prerequisite_grids();
    EACH(i, cached) cache[i] = p.element(index, clamped_position(i));
  }

  INLINE Index position(Index i) const { return (i * config.threads_per_row + rank) * position_step; }
  /// Loads past the end repeat the last one, as behind a branch each would wait for the one before.
  INLINE Index clamped_position(Index i) const { return lesser(position(i), p.length() - position_step); }

  template <typename Visit>
  INLINE void visit(Visit visit) const {
    if constexpr (cached > 0) {
      EACH(i, cached) {
        if (position(i) < p.length()) visit(position(i), cache[i]);
      }
    } else {
      constexpr int unroll = config.unroll;
      for (Index first = 0; position(first) < p.length(); first += unroll) {
        Values loaded[unroll];
        EACH(i, unroll) loaded[i] = p.element(index, clamped_position(first + i));
        EACH(i, unroll) {
          if (position(first + i) < p.length()) visit(position(first + i), loaded[i]);
        }
      }
    }
  }

  /// Combines `x` over a row's threads, in a fixed order. The first gets the result, and the others too if they have
  /// elements to write.
  template <typename T, int N, typename Combine>
  static INLINE Pack<T, N> all_reduce(Pack<T, N> x, Combine combine) {
    constexpr int spacing = config.contiguous ? 1 : groups, span = spacing * config.threads_per_row;
    constexpr int warp_spacing = greater(spacing, 32);
    EACH(bit, 5) {
      if ((1 << bit) < spacing || (1 << bit) >= span) continue;
      EACH(e, N) x[e] = combine(x[e], shuffle_xor(x[e], 1 << bit));
    }
    if constexpr (span > warp_spacing) {
      __shared__ T partials[N][config.threads];
      __syncthreads();
      EACH(e, N) partials[e][threadIdx.x] = x[e];
      __syncthreads();
      if (!keeps_shape && threadIdx.x % span >= warp_spacing) return x;
      const int first = threadIdx.x / span * span + threadIdx.x % warp_spacing;
      EACH(e, N) {
        x[e] = partials[e][first];
        EACH(other, span / warp_spacing - 1) x[e] = combine(x[e], partials[e][first + (other + 1) * warp_spacing]);
      }
    }
    return x;
  }

  /// Combines `term(x, e, position)` over the row, where e is the element's number in its vector.
  template <typename T, typename Term, typename Combine>
  INLINE Pack<T, width> reduce(T identity, Term term, Combine combine) const {
    auto partial = splat<width>(identity);
    visit([&](Index position, const Values& x) {
      EACH(e, width) partial[e] = combine(partial[e], term(x[e], e, position + (config.contiguous ? e : 0)));
    });
    if constexpr (config.contiguous) {
      EACH(e, width - 1) partial[0] = combine(partial[0], partial[e + 1]);
      return splat<width>(all_reduce(Pack<T, 1>{partial[0]}, combine)[0]);
    } else {
      return all_reduce(partial, combine);
    }
  }

  template <typename Combine>
  INLINE Values reduce(Value identity, Combine combine) const {
    return reduce(identity, [](Value x, int, Index) { return x; }, combine);
  }

  template <typename Term>
  INLINE Values sum(Term term) const {
    return reduce(
        Value(0), [&](Value x, int e, Index) { return term(x, e); }, [](Value a, Value b) { return Exact::add(a, b); });
  }

  /// Writes `term(x, e)` in the place of each element.
  template <typename Term>
  INLINE void write_each(Term term) const {
    const auto finish = [&](Index position, Values x) {
      EACH(e, width) x[e] = term(x[e], e);
      return p.finish(index, position, x, term);
    };
    if (!exists) return;
    if constexpr (cached > 0) {
      // All the epilogue's loads come first, as the compiler may not move one past a store.
      decltype(finish(0, {})) results[greater(cached, 1)];
      EACH(i, cached) results[i] = finish(clamped_position(i), cache[i]);
      EACH(i, cached) {
        if (position(i) < p.length()) p.write(p.index_of(index, position(i)), results[i]);
      }
    } else {
      visit([&](Index position, const Values& x) { p.write(p.index_of(index, position), finish(position, x)); });
    }
  }

  /// Writes one result for the whole row.
  template <typename Term>
  INLINE void write_one(Term term) const {
    Pack<decltype(term(0)), row_step> results;
    EACH(e, row_step) results[e] = term(e);
    if (exists && rank == 0) p.write(index, p.finish(index, results));
  }
};
