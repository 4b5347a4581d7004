// Reductions, softmax and normalisation. A "row" is all that lies along the reduced axes, and a team of `members`
// threads shares one. If `along_row`, the lanes of a pack and the members of a team are neighbours in the row; if not,
// they are `width` neighbouring rows and neighbouring teams. Either way neighbouring threads read neighbouring memory.
#pragma once
#include "functions.cuh"

using Value = Wide<Element>;
using Values = Pack<Value, width>;

enum class Operation { sum, mean, product, min, max, arg_min, arg_max, softmax, log_softmax, rescale, standardize };
constexpr Operation operation = Operation::OPERATION;

constexpr int teams = threads / members;
constexpr int position_step = along_row ? width : 1;
constexpr int row_step = along_row ? 1 : width;

/// Combines `x` over the members of a team, in a fixed order. The first gets the result, and the others too if they
/// have elements to write.
template <typename T, int N, typename Combine>
INLINE Pack<T, N> across_members(Pack<T, N> x, Combine combine) {
  constexpr int spacing = along_row ? 1 : teams, span = spacing * members;
  constexpr int warp_spacing = spacing > 32 ? spacing : 32;
  EACH(bit, 5) {
    if ((1 << bit) < spacing || (1 << bit) >= span) continue;
    EACH(lane, N) x[lane] = combine(x[lane], exchange(x[lane], 1 << bit));
  }
  if constexpr (span > warp_spacing) {
    __shared__ T parts[N][threads];
    __syncthreads();
    EACH(lane, N) parts[lane][threadIdx.x] = x[lane];
    __syncthreads();
    if (operation <= Operation::arg_max && threadIdx.x % span >= warp_spacing) return x;
    const int first = threadIdx.x / span * span + threadIdx.x % warp_spacing;
    EACH(lane, N) {
      x[lane] = parts[lane][first];
      EACH(other, span / warp_spacing - 1) x[lane] = combine(x[lane], parts[lane][first + (other + 1) * warp_spacing]);
    }
  }
  return x;
}

/// One member's share of a row. It is read once into `held` packs of registers or, if that is 0, on every visit.
template <typename Problem>
struct Row {
  const Problem& p;
  int member;
  Index index;
  /// Teams past the last row repeat it, so that every thread takes part in the exchanges.
  bool exists;
  Values kept[held > 0 ? held : 1];

  INLINE explicit Row(const Problem& problem) : p(problem) {
    member = along_row ? threadIdx.x % members : threadIdx.x / teams;
    index = (Index(block_number(p)) * teams + (along_row ? threadIdx.x / members : threadIdx.x % teams)) * row_step;
    exists = index < p.rows();
    index = lesser(index, p.rows() - row_step);

    let_next_kernel_start();
    // Every prefetch of a line queues at one slice of the L2 cache, so only one team of the first blocks asks.
    if constexpr (held > 0) {
      if (blockIdx.x < early_blocks && (!along_row || threadIdx.x < members))
        EACH(i, held) p.prefetch_fixed(index, lesser(position(i), p.length() - position_step));
    }
    wait_for_previous_kernel();
    EACH(i, held) kept[i] = p.element(index, lesser(position(i), p.length() - position_step));
  }

  INLINE Index position(Index i) const { return (i * members + member) * position_step; }

  template <typename Visit>
  INLINE void visit(Visit visit) const {
    if constexpr (held > 0) {
      EACH(i, held) {
        if (position(i) < p.length()) visit(position(i), kept[i]);
      }
    } else {
      // Several loads in flight. Past the end they repeat the last, as behind a branch each would wait for the one
      // before.
      constexpr int at_once = 4;
      for (Index first = 0; position(first) < p.length(); first += at_once) {
        Values loaded[at_once];
        EACH(i, at_once) loaded[i] = p.element(index, lesser(position(first + i), p.length() - position_step));
        EACH(i, at_once) {
          if (position(first + i) < p.length()) visit(position(first + i), loaded[i]);
        }
      }
    }
  }

  /// Combines `term(x, lane, position)` over the row, for each lane.
  template <typename T, typename Term, typename Combine>
  INLINE Pack<T, width> fold(T neutral, Term term, Combine combine) const {
    auto folded = repeat<width>(neutral);
    visit([&](Index position, const Values& x) {
      EACH(lane, width) folded[lane] = combine(folded[lane], term(x[lane], lane, position + (along_row ? lane : 0)));
    });
    if constexpr (along_row) {
      EACH(lane, width - 1) folded[0] = combine(folded[0], folded[lane + 1]);
      return repeat<width>(across_members(Pack<T, 1>{folded[0]}, combine)[0]);
    } else {
      return across_members(folded, combine);
    }
  }

  template <typename Term>
  INLINE Values sum(Term term) const {
    return fold(
        Value(0), [&](Value x, int lane, Index) { return term(x, lane); },
        [](Value a, Value b) { return Exact::add(a, b); });
  }

  template <typename Combine>
  INLINE Values fold(Value neutral, Combine combine) const {
    return fold(neutral, [](Value x, int, Index) { return x; }, combine);
  }

  /// Not a lambda, in which NVRTC 11.0 would check the branch that `if constexpr` drops.
  template <typename Results>
  INLINE void write(Index position, const Results& results) const {
    const Index place = p.place(index, position);
    store(p.output + place, results);
    if constexpr (also_quantizes) store(p.bytes + place, p.quantize(results));
  }

  /// Writes `term(x, lane)` in the place of each element.
  template <typename Term>
  INLINE void write_each(Term term) const {
    const auto finish = [&](Index position, Values x) {
      EACH(lane, width) x[lane] = term(x[lane], lane);
      return p.finish(index, position, x);
    };
    if (!exists) return;
    if constexpr (held > 0) {
      // All the epilogue's loads come first: the compiler may not move one past a store.
      decltype(finish(0, {})) results[held > 0 ? held : 1];
      EACH(i, held) results[i] = finish(lesser(position(i), p.length() - position_step), kept[i]);
      EACH(i, held) {
        if (position(i) < p.length()) write(position(i), results[i]);
      }
    } else {
      visit([&](Index position, const Values& x) { write(position, finish(position, x)); });
    }
  }

  /// Writes one result for the whole row.
  template <typename Term>
  INLINE void write_one(Term term) const {
    Pack<decltype(term(0)), row_step> results;
    EACH(lane, row_step) results[lane] = term(lane);
    if (exists && member == 0) store(p.output + index, p.finish(index, results));
  }
};

template <typename Row>
INLINE void reduce(const Row& row) {
  using T = decltype(row.p.element(0, 0)[0] + 0);
  Values result;
  if constexpr (operation == Operation::min) {
    result = row.fold(highest<Value>(), [](Value a, Value b) { return Exact::min(a, b); });
  } else if constexpr (operation == Operation::max) {
    result = row.fold(lowest<Value>(), [](Value a, Value b) { return Exact::max(a, b); });
  } else if constexpr (operation == Operation::product) {
    result = row.fold(Value(1), [](Value a, Value b) { return Exact::mul(a, b); });
  } else {
    result = row.sum([](Value x, int) { return x; });
  }
  row.write_one([&](int lane) {
    return operation == Operation::mean ? Value(Exact::div<T>(result[lane], row.p.length())) : result[lane];
  });
}

template <typename Row>
INLINE void find_extreme(const Row& row) {
  struct Found {
    Value value;
    Index position;
  };
  const auto better = [](Found a, Found b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    if (Exact::is_nan(a.value) != Exact::is_nan(b.value)) return Exact::is_nan(a.value) ? a : b;
    if (a.value < b.value || b.value < a.value) return (b.value < a.value) == (operation == Operation::arg_max) ? a : b;
    return (a.position > b.position) == last_wins ? a : b;
  };
  const auto found = row.fold(Found{0, -1}, [](Value x, int, Index position) { return Found{x, position}; }, better);
  row.write_one([&](int lane) { return i64(found[lane].position < 0 ? 0 : found[lane].position); });
}

template <typename T, typename Row>
INLINE void softmax(const Row& row) {
  const auto top = row.fold(lowest<T>(), [](T a, T b) { return Exact::max(a, b); });
  auto total = row.sum([&](T x, int lane) { return Math<Element>::exp(x - top[lane]); });
  constexpr bool logarithmic = operation == Operation::log_softmax;
  EACH(lane, width) total[lane] = logarithmic ? Exact::log(total[lane]) : 1 / total[lane];
  row.write_each([&](T x, int lane) {
    return logarithmic ? x - top[lane] - total[lane] : Math<Element>::exp(x - top[lane]) * total[lane];
  });
}

template <typename T, typename Row>
INLINE void normalize(const Row& row) {
  const T share = T(1) / row.p.length();
  auto mean = repeat<width>(T(0));
  if constexpr (operation == Operation::standardize) mean = row.sum([](T x, int) { return x; });
  EACH(lane, width) mean[lane] *= share;
  auto scale = row.sum([&](T x, int lane) { return (x - mean[lane]) * (x - mean[lane]); });
  EACH(lane, width) scale[lane] = rsqrt(scale[lane] * share + T(epsilon));
  row.write_each([&](T x, int lane) { return (x - mean[lane]) * scale[lane]; });
}

template <typename Problem>
INLINE void run(const Problem& p) {
  const Row<Problem> row(p);
  if constexpr (operation <= Operation::max) {
    reduce(row);
  } else if constexpr (operation <= Operation::arg_max) {
    find_extreme(row);
  } else if constexpr (operation <= Operation::log_softmax) {
    softmax<Value>(row);
  } else {
    normalize<Value>(row);
  }
}
