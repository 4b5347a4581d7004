// Brings a consumer's accumulators to the epilogue where they lie, in registers. The results leave through the staging
// tile and TMA, or straight from the registers if the config stages no output.
#pragma once
#include "gemm/epilogue.cuh"
#include "gemm/staging_tile.cuh"

/// The Problem gives `m`, `n`, `scale(column)` and `bias(column)`. For what is staged it gives the types `Source` and
/// `Output` and the tensor maps `source` and `output`. Otherwise it gives `write(index, results)`. If gated, it gives
/// `gate_bias` and `gate_finish`.
template <const TmaGemmConfig& config, typename Problem>
struct TmaEpilogue {
  static constexpr auto storage = config.shared_storage();
  static constexpr int width = config.store_width, floats_per_column = config.floats_per_column();
  static constexpr bool has_scale = floats_per_column == 2;
  static constexpr int own_columns = ceil_div(config.tile_n, 128);
  using PairOperands = Pack<f32, 2 * floats_per_column>;

  const Problem& p;
  const Consumer<config>& consumer;
  StagingTile<config> staging = {consumer};
  Mbarrier source_full = Mbarrier{shared_address(storage.source_full)}[consumer.index];
  /// Each pair of columns has its biases here, and then its scales.
  f32* biases = shared_pointer<f32>(storage.biases) + consumer.index * config.tile_n * floats_per_column;

  /// Holds a thread's share of a tile's biases and scales while the main loop hides their latency.
  struct ColumnOperands {
    f32 bias[own_columns], scale[own_columns];
  };

  INLINE TmaEpilogue(const Problem& problem, const Consumer<config>& warpgroup) : p(problem), consumer(warpgroup) {}

  static INLINE void init_barriers() {
    if (config.staging.source) EACH(i, config.consumers()) Mbarrier{shared_address(storage.source_full)}[i].init(1);
  }

  static INLINE void prefetch_tensor_maps(const Problem& p) {
    if constexpr (config.staging.source) ptx::prefetch_tensormap(p.source);
    if constexpr (config.staging.output) ptx::prefetch_tensormap(p.output);
  }

  /// The producer calls this once, for operands that every tile shares.
  static INLINE void load_resident_operands(const Problem&) {}

  INLINE void sync() const { ptx::bar_sync(1 + consumer.index, 128); }

  static constexpr bool stores_by_warp = config.rows_per_store() == 16;
  INLINE bool issues_stores() const { return (stores_by_warp ? consumer.lane : consumer.thread) == 0; }

  INLINE void wait_for_stores() const {
    if (config.staging.output && issues_stores()) ptx::cp_async_bulk_wait_group_read();
  }

  INLINE ColumnOperands load_column_operands(int column) const {
    ColumnOperands operands;
    EACH(i, own_columns) {
      const int place = 128 * i + consumer.thread, own = lesser(column + place % config.output_n(), p.n - 1);
      operands.bias[i] = p.bias(own)[0];
      if constexpr (config.gated) {
        if (place >= config.output_n()) operands.bias[i] = p.gate_bias(own)[0];
      }
      operands.scale[i] = p.scale(own)[0];
    }
    return operands;
  }

  /// Ends with a barrier, after which the last tile's results have left the staging tile too.
  INLINE void share_column_operands(const ColumnOperands& operands) const {
    EACH(i, own_columns) {
      if (128 * i + consumer.thread >= config.tile_n) continue;
      f32* own = biases + (128 * i + consumer.thread / 2 * 2) * floats_per_column + consumer.thread % 2;
      own[0] = operands.bias[i];
      if (has_scale) own[2] = operands.scale[i];
    }
    wait_for_stores();
    sync();
  }

  /// The source lands where the results will be, once the last tile's have left.
  INLINE void load_source(int row, int column, int pass = 0) const {
    if constexpr (config.staging.source) {
      if (consumer.thread == 0) {
        ptx::cp_async_bulk_wait_group_read();
        source_full.arrive_expect_tx(staging.subtiles_in(pass) * config.subtile_bytes());
        staging.for_each_subtile(p, row, column, pass, 0,
                                 [&](u32 to, auto... at) { tma_load(to, source_full, p.source, at...); });
      }
      __syncwarp();
    }
  }

  /// `round` counts this consumer's tiles.
  INLINE void wait_for_source(int round, int pass) const {
    if (config.staging.source) source_full.wait((round * config.staging.passes + pass) & 1);
  }

  /// Gives the column that lies `place` into a subtile, or an existing one if that is past the edge. With whole
  /// subtiles the compiler sees that places differ by constants, which become the immediates of the epilogue's loads.
  INLINE int existing_column(int subtile_column, int place) const {
    constexpr u32 size = config.subtile_n();
    if (!config.has_whole_subtiles) return lesser(subtile_column + place, p.n - width);
    return lesser(subtile_column / size, p.n / size - 1) * size + place;
  }

  /// Finishes two neighbouring accumulators.
  template <typename... Source>
  INLINE auto finish_pair(int row, int subtile_column, int place, const Pack<f32, 2>& pair,
                          const PairOperands& operands, const Source&... source) const {
    const auto finish = [&](int first) {
      Pack<f32, width> accumulators, scale, bias;
      EACH(e, width) {
        accumulators[e] = pair[first + e];
        bias[e] = operands[first + e];
        scale[e] = has_scale ? operands[2 * has_scale + first + e] : 1;
      }
      return apply_epilogue(p, row, existing_column(subtile_column, place + first), accumulators, scale, bias,
                            source...);
    };
    if constexpr (width == 2) {
      return finish(0);
    } else {
      return pair_of(finish(0), finish(1));
    }
  }

  /// Does so with whichever source there is. `own` points into the thread's accumulators, and `staged` is a pair from
  /// the staging tile.
  template <typename T>
  INLINE auto finish_with_source(int row, int column, int subtile, int place, const T* own,
                                 const PairOperands& operands, u32 staged) const {
    const int at_row = output_row<config>(p, row), first = subtile * config.subtile_n();
    const Pack<f32, 2> pair = {f32(own[0]), f32(own[1])};
    if constexpr (config.gated) {
      Pack<f32, 2> gate = load<2>(biases + config.output_n() + first + place);
      EACH(e, 2) gate[e] += own[config.output_n() / 2 + e];
      return finish_pair(at_row, column + first, place, pair, operands,
                         p.gate_finish(at_row, existing_column(column + first, place), gate));
    } else if constexpr (config.staging.source) {
      return finish_pair(at_row, column + first, place, pair, operands, unpack_pair<typename Problem::Source>(staged));
    } else {
      return finish_pair(at_row, column + first, place, pair, operands);
    }
  }

  template <typename Results>
  INLINE void store_pair(int row, int column, const Results& results) const {
    EACH(e, 2 / width) {
      if (row >= p.m || column + e >= p.n) continue;
      if constexpr (width == 2) {
        p.write(row * p.n + column, results);
      } else {
        p.write(row * p.n + column + e, results[e]);
      }
    }
  }

  /// Results that go straight to memory wait for the rest of their subtile, as the compiler may not move the epilogue's
  /// loads past a store.
  template <typename Accumulators>
  INLINE void finish_subtile(const Accumulators& d, int subtile, int row, int column) const {
    constexpr int fragments = config.subtile_n() / 16;
    const auto row_of = [&](int m, int i) { return row + 64 * m + consumer.warp_row + i % 2 * 8 + consumer.lane / 4; };
    const auto place_of = [&](int n, int i) { return 16 * n + i / 2 * 8 + consumer.lane % 4 * 2; };
    const auto column_of = [&](int n, int i) { return subtile * config.subtile_n() + place_of(n, i); };
    decltype(finish_with_source(0, 0, 0, 0, d[0], {}, 0)) results[fragments][config.mmas_m][4];
    EACH(n, fragments) {
      PairOperands operands[2];
      EACH(half, 2) operands[half] = load<2 * floats_per_column>(biases + column_of(n, 2 * half) * floats_per_column);
      EACH(m, config.mmas_m) {
        Fragment fragment = config.staging.source ? staging.read(subtile, m, n) : Fragment{};
        EACH(i, 4) {
          const auto* own = d[m] + 8 * (subtile * fragments + n) + 2 * i;
          const auto pair =
              finish_with_source(row_of(m, i), column, subtile, place_of(n, i), own, operands[i / 2], fragment[i]);
          if constexpr (config.staging.output) {
            fragment[i] = pack_pair<typename Problem::Output>(pair[0], pair[1]);
          } else {
            results[n][m][i] = pair;
          }
        }
        if (config.staging.output) staging.write(subtile, m, n, fragment);
      }
    }
    if constexpr (!config.staging.output) {
      EACH(n, fragments) EACH(m, config.mmas_m) EACH(i, 4) {
        store_pair(row_of(m, i), column + column_of(n, i), results[n][m][i]);
      }
    }
  }

  INLINE void store_pass(int row, int column, int pass) const {
    if (config.staging.source || config.staging.output) ptx::fence_proxy_async();
    if constexpr (stores_by_warp) {
      __syncwarp();
    } else {
      sync();
    }
    if constexpr (config.staging.output) {
      if (!issues_stores()) return;
      staging.for_each_subtile(p, row, column, pass, stores_by_warp ? consumer.warp_row : 0,
                               [&](u32 from, auto... at) { ptx::cp_async_bulk_tensor_store(p.output, at..., from); });
      ptx::cp_async_bulk_commit_group();
    }
  }

  template <typename Accumulators>
  INLINE void run(const Accumulators& d, int row, int column, int round) const {
    EACH(pass, config.staging.passes) {
      if (pass > 0 && config.staging.source) {
        load_source(row, column, pass);
      } else if (pass > 0) {
        wait_for_stores();
        sync();
      }
      wait_for_source(round, pass);
      EACH(i, config.subtiles_per_pass()) {
        if (i < staging.subtiles_in(pass)) finish_subtile(d, pass * config.subtiles_per_pass() + i, row, column);
      }
      store_pass(row, column, pass);
    }
  }
};
