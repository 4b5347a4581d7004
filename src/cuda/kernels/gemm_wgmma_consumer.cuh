// The warp groups of gemm_wgmma.cuh that multiply, and then run the epilogue.
#pragma once
#include "gemm_wgmma_block.cuh"
#include "mma.cuh"
#include "wgmma.cuh"

/// One warp group.
template <typename Problem>
struct Consumer {
  const Block<Problem>& block;
  const Problem& p = block.p;
  int index = consumers == 1 ? 0 : __shfl_sync(~0u, threadIdx.x / 128, 0);
  int team = index / groups;
  int thread = threadIdx.x % 128;
  int lane = thread % 32;
  u32 passing = block.memory + passing_at + index * passing_bytes;
  f32* biases = reinterpret_cast<f32*>(shared_memory + biases_at) + index * tile_columns * floats_per_column;
  RingPlace ring;

  INLINE void sync_group() const { ptx::bar_sync(1 + index, 128); }
  INLINE int turn_of(int which_team) const { return 1 + consumers + which_team; }

  INLINE void release(int stage) const {
    if constexpr (pair > 1) {
      if (thread < pair) block.empty[stage].arrive_in_block(thread);
    } else {
      if (thread == 0) block.empty[stage].arrive();
    }
  }

  /// Calls `copy(address, coordinates in the result...)`.
  template <typename Copy>
  INLINE void for_each_chunk(int row, int column, Copy copy) const {
    EACH(chunk, chunks) {
      if constexpr (strip_width > 0) {
        const PlaceInStrips at(p, row);
        copy(passing + chunk * chunk_bytes, column + chunk * chunk_columns, at.x, at.y, at.plane);
      } else {
        copy(passing + chunk * chunk_bytes, column + chunk * chunk_columns, row);
      }
    }
  }

  /// The epilogue's operand lands where the results will be, once the last tile's have left.
  INLINE void request_input(int row, int column) const {
    if constexpr (passes_input) {
      if (thread == 0 && (split == 1 || block.rank == 0)) {
        ptx::cp_async_bulk_wait_group_read();
        block.input_landed[index].arrive_expecting(passing_bytes);
        for_each_chunk(row, column, [&](u32 to, auto... place) {
          load_tile(to, block.input_landed[index], p.passed_input, place...);
        });
      }
      __syncwarp();
    }
  }

  template <typename AfterFirstStep, typename AfterLastStep>
  INLINE void multiply_steps(Sums& sums, int steps, AfterFirstStep after_first_step, AfterLastStep after_last_step) {
    int previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, previous = ring.stage, ring.advance()) {
      const u32 stage = block.memory + ring.stage * stage_bytes;
      const u64 a = describe_operand<row_bytes>(stage + index % groups * group_rows * row_bytes);
      const u64 b = describe_operand<row_bytes>(stage + b_at);
      block.full[ring.stage].wait(ring.parity);
      ptx::wgmma_fence();
      // Descriptors count in units of 16 bytes.
      EACH(tap, shared_taps) EACH(k, tile_depth / product_depth) EACH(slab, slabs) {
        ptx::wgmma_mma_async(sums[slab], a + (tap * rows_between_taps + 64 * slab) * row_bytes / 16 + 2 * k,
                             b + tap * tap_bytes / 16 + 2 * k, step > 0 || tap > 0 || k > 0);
      }
      ptx::wgmma_commit_group();
      ptx::wgmma_wait_group<1>();
      step == 0 ? after_first_step() : release(previous);
    }
    after_last_step();
    ptx::wgmma_wait_group<0>();
    EACH(slab, slabs) settle(sums[slab]);
    release(previous);
  }

  template <typename AfterFirstStep, typename AfterLastStep>
  INLINE void multiply(Sums& sums, AfterFirstStep after_first_step, AfterLastStep after_last_step) {
    if constexpr (span == 0) {
      multiply_steps(sums, block.steps, after_first_step, after_last_step);
    } else {
      EACH(slab, slabs) EACH(i, tile_columns / 2) sums[slab][i] = 0;
#pragma unroll 1
      for (int first = 0; first < block.steps; first += span) {
        Sums part;
        multiply_steps(
            part, lesser(span, block.steps - first), [&] { first == 0 ? after_first_step() : void(); },
            [&] { first + span >= block.steps ? after_last_step() : void(); });
        EACH(slab, slabs) EACH(i, tile_columns / 2) sums[slab][i] += part[slab][i];
      }
    }
  }

  INLINE int partial_at(int from_rank, int slab, int quartet) const {
    const int slot = (slab * tile_columns / 8 + quartet) * 128 * groups + threadIdx.x;
    return partials_at + (from_rank - 1) * partial_bytes + 16 * slot;
  }

  INLINE void send_partial(const Sums& sums) const {
    EACH(slab, slabs) EACH(j, tile_columns / 8) {
      const auto bits = [&](int e) { return bits_of_sum(sums[slab][4 * j + e]); };
      send(0, block.memory + partial_at(block.rank, slab, j), block.partials_landed, bits(0), bits(1), bits(2),
           bits(3));
    }
  }

  INLINE void add_partials(Sums& sums) const {
    block.partials_landed.wait(0);
    EACH(other, split - 1) EACH(slab, slabs) EACH(j, tile_columns / 8) {
      const auto part = load<4>(reinterpret_cast<const Sum*>(shared_memory + partial_at(other + 1, slab, j)));
      EACH(e, 4) sums[slab][4 * j + e] += part[e];
    }
  }

  /// Runs the epilogue on two neighbouring sums. A place past the edge takes the operands of the last one.
  INLINE auto finish_pair(int row, int column, Pack<f32, 2> sums, Pack<Wide<PassedInput>, 2> inputs) const {
    const auto finish = [&](int at_column, const auto& own) {
      const int inside_row = nearest_row(p, row), inside_column = lesser(at_column, p.columns - write_width);
      if constexpr (passes_input) {
        return p.finish(inside_row, inside_column, own, inputs);
      } else {
        return p.finish(inside_row, inside_column, own);
      }
    };
    if constexpr (write_width == 2) {
      return finish(column, sums);
    } else {
      return pair_of(finish(column, repeat<1>(sums[0]))[0], finish(column + 1, repeat<1>(sums[1]))[0]);
    }
  }

  template <typename Results>
  INLINE void store_pair(int row, int column, const Results& results) const {
    if constexpr (!passes_output) {
      EACH(e, 2 / write_width) {
        if (row >= p.rows || column + e >= p.columns) continue;
        auto own = repeat<write_width>(results[e]);
        EACH(i, write_width) own[i] = results[e + i];
        store(p.output + row * p.columns + column + e, own);
      }
    }
  }

  /// The place of `ptx::ldmatrix_x4` that this thread gives for 16 by 16 elements of a chunk, or with bytes, where its
  /// own pair i of those lies.
  INLINE u32 in_chunk(int slab, int block_across, int i) const {
    const int row = thread / 32 * 16 + (passes_bytes ? lane / 4 : lane % 16);
    const int column = passes_bytes ? lane % 4 * 2 : lane / 16 * 8;
    const u32 first = swizzled<chunk_row_bytes>(row * chunk_row_bytes + column * sizeof(PassedOutput));
    const int rows_down = 64 * slab + (passes_bytes ? i % 2 * 8 : 0);
    return (first ^ 16 * block_across * sizeof(PassedOutput)) + rows_down * chunk_row_bytes +
           (passes_bytes ? i / 2 * 8 : 0);
  }

  INLINE u16& byte_pair(u32 place) const {
    return *reinterpret_cast<u16*>(shared_memory + (passing - block.memory) + place);
  }

  INLINE Fragment load_passed(int chunk, int slab, int block_across) const {
    if constexpr (!passes_bytes)
      return ptx::ldmatrix_x4(passing + chunk * chunk_bytes + in_chunk(slab, block_across, 0));
    Fragment pairs;
    EACH(i, 4) pairs[i] = byte_pair(chunk * chunk_bytes + in_chunk(slab, block_across, i));
    return pairs;
  }

  INLINE void store_passed(int chunk, int slab, int block_across, const Fragment& pairs) const {
    if constexpr (passes_bytes) {
      EACH(i, 4) byte_pair(chunk * chunk_bytes + in_chunk(slab, block_across, i)) = pairs[i];
    } else {
      ptx::stmatrix_x4(passing + chunk * chunk_bytes + in_chunk(slab, block_across, 0), pairs);
    }
  }

  /// A warp finishes 16 by 16 sums at a time. Results that go straight to memory wait for the rest of their chunk, as
  /// the compiler may not move the epilogue's loads past a store.
  INLINE void finish_tile(const Sums& sums, int row, int column) const {
    constexpr int blocks = chunk_columns / 16;
    const int warp_row = thread / 32 * 16;
    const auto row_of = [&](int slab, int i) { return row + slab * 64 + warp_row + i % 2 * 8 + lane / 4; };
    const auto column_of = [&](int j, int i) { return column + 16 * j + i / 2 * 8 + lane % 4 * 2; };
    EACH(chunk, chunks) {
      decltype(finish_pair(0, 0, {}, {})) results[blocks][slabs][4];
      EACH(k, blocks) {
        const int j = chunk * blocks + k;
        Pack<f32, 2 * floats_per_column> bias[2];
        EACH(half, 2) {
          bias[half] = load<2 * floats_per_column>(biases + (column_of(j, 2 * half) - column) * floats_per_column);
        }
        EACH(slab, slabs) {
          Fragment fragment = passes_input ? load_passed(chunk, slab, k) : Fragment{};
          EACH(i, 4) {
            Pack<f32, 2> own;
            EACH(e, 2) {
              own[e] = sums[slab][8 * j + 2 * i + e];
              own[e] = (scaled ? own[e] * bias[i / 2][scaled * 2 + e] : own[e]) + bias[i / 2][e];
            }
            const auto pair = finish_pair(row_of(slab, i), column_of(j, i), own, from_pair<PassedInput>(fragment[i]));
            if constexpr (passes_output) {
              fragment[i] = to_pair<PassedOutput>(pair[0], pair[1]);
            } else {
              results[k][slab][i] = pair;
            }
          }
          if (passes_output) store_passed(chunk, slab, k, fragment);
        }
      }
      if constexpr (!passes_output) {
        EACH(k, blocks)
        EACH(slab, slabs) EACH(i, 4) store_pair(row_of(slab, i), column_of(chunk * blocks + k, i), results[k][slab][i]);
      }
    }
    if (passes_input || passes_output) ptx::fence_proxy_async();
    sync_group();
    if constexpr (passes_output) {
      if (thread == 0) {
        for_each_chunk(row, column, [&](u32 from, auto... place) {
          ptx::cp_async_bulk_tensor_store(p.passed_output, place..., from);
        });
        ptx::cp_async_bulk_commit_group();
      }
    }
  }

  /// The chunks of results are swizzled just as an operand must be. The copy engine has shuffled the rows of the next b
  /// so that a thread's sums are runs of `next_run` neighbours in the result, and can be stored together.
  template <int columns>
  INLINE void multiply_results(int row) const {
    Sum sums[columns / 2];
    const u64 a = describe_operand<128>(passing), b = describe_operand<128>(block.memory + next_b_at);
    block.next_b_landed.wait(0);
    ptx::wgmma_fence();
    EACH(chunk, chunks) EACH(k, 4) {
      ptx::wgmma_mma_async(sums, a + chunk * chunk_bytes / 16 + 2 * k, b + chunk * next_chunk_bytes / 16 + 2 * k,
                           chunk > 0 || k > 0);
    }
    ptx::wgmma_commit_group();
    ptx::wgmma_wait_group<0>();
    settle(sums);
    sync_group();

    constexpr int runs = columns / 4 / next_run;
    const auto row_of = [&](int half) { return row + thread / 32 * 16 + half * 8 + lane / 4; };
    const auto column_of = [&](int run) { return (4 * run + lane % 4) * next_run; };
    decltype(p.next_finish(0, 0, {})) results[runs][2];
    EACH(run, runs) {
      const auto scale = p.next_scale(column_of(run));
      const auto bias = p.next_bias(column_of(run));
      EACH(half, 2) {
        Pack<f32, next_run> own;
        EACH(e, next_run) own[e] = sums[2 * run * next_run + e / 2 * 4 + 2 * half + e % 2] * scale[e] + bias[e];
        results[run][half] = p.next_finish(lesser(row_of(half), p.rows - 1), column_of(run), own);
      }
    }
    EACH(run, runs) EACH(half, 2) {
      if (row_of(half) < p.rows) store(p.next_output + row_of(half) * columns + column_of(run), results[run][half]);
    }
  }

  INLINE void consume() {
    constexpr int own_biases = ceil_div(tile_columns, 128);
    if (!bias_fixed) wait_for_previous_kernel();
    if (team > 0) ring.skip(block.steps);
    int round = 0;
    for (int tile = block.first_tile + team * block.tile_stride; tile < p.tiles;
         tile += teams * block.tile_stride, ++round) {
      const int row = block.row_of(tile) + index % groups * group_rows, column = block.column_of(tile);
      f32 bias[own_biases], scale[own_biases];
      EACH(i, own_biases) {
        const int own_column = lesser(column + 128 * i + thread, p.columns - 1);
        bias[i] = p.bias(own_column)[0], scale[i] = p.scale(own_column)[0];
      }
      if (round == 0) wait_for_previous_kernel();

      // A lone team must not stand idle while its last results leave, so it starts multiplying first.
      const bool request_early = teams > 1 || round == 0;
      if (request_early) request_input(row, column);
      if (teams > 1 && tile != block.first_tile) ptx::bar_sync(turn_of(team), 128 * consumers);
      Sums sums;
      multiply(
          sums,
          [&] {
            if (!request_early) request_input(row, column);
          },
          [&] {
            if (teams > 1 && tile + block.tile_stride < p.tiles) ptx::bar_arrive(turn_of(1 - team), 128 * consumers);
          });
      if (teams > 1) ring.skip(block.steps);
      if (split > 1 && block.rank > 0) return send_partial(sums);

      EACH(i, own_biases) {
        if (128 * i + thread >= tile_columns) continue;
        f32* own = biases + (128 * i + thread / 2 * 2) * floats_per_column + thread % 2;
        own[0] = bias[i];
        if (scaled) own[2] = scale[i];
      }
      if (passes_output && thread == 0) ptx::cp_async_bulk_wait_group_read();
      sync_group();
      if (split > 1) add_partials(sums);
      if (passes_input) block.input_landed[index].wait(round & 1);
      finish_tile(sums, row, column);
      if constexpr (next_columns > 0) multiply_results<next_columns>(row);
    }
    if (passes_output && thread == 0) ptx::cp_async_bulk_wait_group_read();
  }
};
