// A group norm of [images, pixels, channels] in two kernels, both of which read whole lines of memory. The first finds
// each group's moments in each piece of an image. The second merges those and normalises.
//
// The Problem gives `pixels()`, `element(image, pixel, channel)` and the scratch pointer `partials`. For the second
// kernel it also gives `finish(image, pixel, channel, values)` and `write(index, results)`.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "rows/config.hpp"

/// `squares` sums the squared distances from the mean.
struct Moments {
  f32 count, mean, squares;
};

/// Sums distances from one of the terms, which is near enough to the mean that little cancels.
struct ShiftedSums {
  f32 shift, count = 0, sum = 0, squares = 0;

  INLINE void add(f32 term) {
    count += 1;
    sum += term - shift;
    squares += (term - shift) * (term - shift);
  }

  INLINE void add(const Moments& part) {
    const f32 distance = part.mean - shift;
    count += part.count;
    sum += part.count * distance;
    squares += part.squares + part.count * distance * distance;
  }

  INLINE Moments moments() const {
    const f32 distance = count > 0 ? sum / count : 0;
    return {count, shift + distance, squares == infinity() ? squares : fmaxf(squares - sum * distance, 0)};
  }
};

/// Merges `part(group, i)` over i in a fixed order, and has one thread call `done(group, moments)`.
template <const GroupNormConfig& config, int parts, typename Part, typename Done>
INLINE void merge_by_group(Part part, Done done) {
  constexpr int spare = config.threads() / config.groups;
  constexpr int sharers = spare >= 32 ? 32 : spare >= 16 ? 16 : spare >= 8 ? 8 : spare >= 4 ? 4 : spare >= 2 ? 2 : 1;
  const int rank = threadIdx.x % sharers;
  for (int first = 0; first < config.groups; first += config.threads() / sharers) {
    const int own = first + threadIdx.x / sharers, group = lesser(own, config.groups - 1);
    ShiftedSums sums = {part(group, 0).mean};
#pragma unroll 8
    for (int i = 0; i < parts; i += sharers) {
      const Moments one = part(group, lesser(i + rank, parts - 1));
      if (i + rank < parts && one.count > 0) sums.add(one);
    }
    EACH(bit, 5) {
      if ((1 << bit) >= sharers) continue;
      sums.count += shuffle_xor(sums.count, 1 << bit);
      sums.sum += shuffle_xor(sums.sum, 1 << bit);
      sums.squares += shuffle_xor(sums.squares, 1 << bit);
    }
    if (rank == 0 && own == group) done(group, sums.moments());
  }
}

/// One thread's share of a piece: a vector of channels, in every `config.rows`th pixel.
template <const GroupNormConfig& config, typename Problem>
struct PieceOfImage {
  using Values = Pack<f32, config.width>;
  static constexpr int step = config.rows * config.unroll;

  const Problem& p;
  Index image = block_index(p) / config.pieces;
  int piece = block_index(p) % config.pieces;
  int row = threadIdx.x / config.columns(), channel = threadIdx.x % config.columns() * config.width;
  /// The threads that only fill up the last warp have no pixels.
  Index begin = start_of(piece) + row, end = row < config.rows ? start_of(piece + 1) : 0;

  INLINE Index start_of(int number) const { return lesser(number * ceil_div(p.pixels(), config.pieces), p.pixels()); }
  INLINE f32* partial(int number, int group) const {
    return p.partials + ((i64(image) * config.pieces + number) * config.groups + group) * 2;
  }

  /// Loads past the end repeat the last one, as behind a branch each would wait for the one before.
  INLINE Index clamped(Index first, int i) const { return lesser(first + i * config.rows, p.pixels() - 1); }
  INLINE bool has(Index first, int i) const { return first + i * config.rows < end; }
  INLINE void load(Index first, Values (&loaded)[config.unroll]) const {
    EACH(i, config.unroll) loaded[i] = p.element(image, clamped(first, i), channel);
  }
};

template <const GroupNormConfig& config, typename Problem>
struct GroupMoments {
  using Piece = PieceOfImage<config, Problem>;

  static INLINE void sum_channels(const Piece& own, ShiftedSums (&sums)[config.width]) {
    typename Piece::Values loaded[config.unroll];
    own.load(own.begin, loaded);
    EACH(e, config.width) sums[e] = {loaded[0][e]};
    for (Index first = own.begin; first < own.end; first += Piece::step) {
      if (first != own.begin) own.load(first, loaded);
      EACH(i, config.unroll) {
        if (own.has(first, i)) EACH(e, config.width) sums[e].add(loaded[i][e]);
      }
    }
  }

  static INLINE void run(const Problem& p) {
    __shared__ f32 counts[config.rows], means[config.rows][config.channels()], squares[config.rows][config.channels()];
    const Piece own = {p};
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    ShiftedSums sums[config.width];
    sum_channels(own, sums);
    if (own.row < config.rows) {
      if (own.channel == 0) counts[own.row] = sums[0].count;
      EACH(e, config.width) {
        const Moments moments = sums[e].moments();
        means[own.row][own.channel + e] = moments.mean;
        squares[own.row][own.channel + e] = moments.squares;
      }
    }
    __syncthreads();
    merge_by_group<config, config.rows * config.group_size>(
        [&](int group, int i) {
          const int row = i / config.group_size, channel = group * config.group_size + i % config.group_size;
          return Moments{counts[row], means[row][channel], squares[row][channel]};
        },
        [&](int group, const Moments& all) { store(own.partial(own.piece, group), pair_of(all.mean, all.squares)); });
  }
};

template <const GroupNormConfig& config, typename Problem>
struct GroupNorm {
  using Piece = PieceOfImage<config, Problem>;
  using Values = typename Piece::Values;

  static INLINE void find_statistics(const Piece& own, Values& mean, Values& scale) {
    __shared__ f32 means[config.groups], scales[config.groups];
    merge_by_group<config, config.pieces>(
        [&](int group, int piece) {
          const Pack<f32, 2> stored = load<2>(own.partial(piece, group));
          return Moments{f32(own.start_of(piece + 1) - own.start_of(piece)) * config.group_size, stored[0], stored[1]};
        },
        [&](int group, const Moments& all) {
          means[group] = all.mean;
          scales[group] = rsqrt(all.squares / all.count + f32(config.epsilon));
        });
    __syncthreads();
    EACH(e, config.width) {
      mean[e] = means[(own.channel + e) / config.group_size];
      scale[e] = scales[(own.channel + e) / config.group_size];
    }
  }

  static INLINE void run(const Problem& p) {
    const Piece own = {p};
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    Values loaded[config.unroll], mean, scale;
    own.load(own.begin, loaded);
    find_statistics(own, mean, scale);
    for (Index first = own.begin; first < own.end; first += Piece::step) {
      if (first != own.begin) own.load(first, loaded);
      decltype(p.finish(0, 0, 0, mean)) results[config.unroll];
      EACH(i, config.unroll) {
        EACH(e, config.width) loaded[i][e] = (loaded[i][e] - mean[e]) * scale[e];
        results[i] = p.finish(own.image, own.clamped(first, i), own.channel, loaded[i]);
      }
      EACH(i, config.unroll) {
        const Index pixel = own.image * p.pixels() + own.clamped(first, i);
        if (own.has(first, i)) p.write(pixel * config.channels() + own.channel, results[i]);
      }
    }
  }
};
