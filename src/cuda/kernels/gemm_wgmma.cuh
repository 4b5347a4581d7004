// Matrix products and convolutions on sm_90a: result[rows, columns] = a[rows, depth] times the transpose of
// b[columns, depth]. With `axes` > 0 the copy engine gathers `a` from an image, one tap at a time. `a` may
// lie in several `parts`, side by side.
//
// One thread, the producer, fills a ring of stages. A team of `groups` warp groups drains it, each group summing
// `slabs` slabs of 64 rows. A block goes on to further tiles, and there are three ways to share the work:
//   - Two `teams` take turns, so that one's epilogue overlaps the other's products.
//   - A `pair` of blocks takes neighbouring rows. Each loads half of b's tile into both.
//   - `split` blocks share the depth of a single tile, and send their sums to the first.
#pragma once
#include "functions.cuh"
#include "hopper.cuh"
#include "mma.cuh"
#include "wgmma.cuh"

constexpr int group_rows = 64 * slabs, tile_rows = groups * group_rows;
constexpr int consumers = teams * groups, cluster = pair * split;
constexpr int row_bytes = 2 * tile_depth, a_bytes = tile_rows * row_bytes, b_bytes = tile_columns * row_bytes;
constexpr int stage_bytes = a_bytes + ceil_div(b_bytes, 1024) * 1024;
/// Results, and an operand of the epilogue, pass through shared memory in chunks of `chunk_columns`.
constexpr int chunk_bytes = group_rows * chunk_columns * 2, chunks = tile_columns / chunk_columns;
constexpr int passing_bytes = passes_input || passes_output ? chunks * chunk_bytes : 0;
constexpr int partial_bytes = tile_rows * tile_columns * 4;

constexpr int passing_at = stages * stage_bytes;
constexpr int partials_at = passing_at + consumers * passing_bytes;
constexpr int biases_at = partials_at + (split - 1) * partial_bytes;
constexpr int barriers_at = biases_at + consumers * tile_columns * 4;

using Sums = f32[slabs][tile_columns / 2];

struct RingPlace {
  int stage = 0;
  int parity = 0;

  INLINE void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
  INLINE void skip(int steps) {
    parity ^= (stage + steps) / stages & 1;
    stage = (stage + steps) % stages;
  }
};

/// What the producer and the consumers of a block agree on.
template <typename Problem>
struct Block {
  const Problem& p;
  u32 memory = shared_address(shared_memory);
  Barrier full = {memory + barriers_at};
  Barrier empty = full[stages];
  Barrier input_landed = empty[stages];
  Barrier partials_landed = input_landed[consumers];

  int rank = blockIdx.x % cluster;
  int first_tile = blockIdx.x / cluster;
  int tile_stride = gridDim.x / cluster;
  int first_step = split > 1 ? p.steps* rank / split : 0;
  int steps = split > 1 ? (rank + 1) * p.steps / split - first_step : p.steps;

  INLINE int row_of(u32 tile) const {
    return (in_turn(p, tile, p.tiles) / p.tiles_across * pair + (pair > 1 ? rank : 0)) * tile_rows;
  }
  INLINE int column_of(u32 tile) const { return in_turn(p, tile, p.tiles) % p.tiles_across * tile_columns; }

  INLINE void set_up() const {
    if (threadIdx.x == 0) {
      EACH(stage, stages) full[stage].initialize(1), empty[stage].initialize(groups * pair);
      EACH(consumer, consumers) input_landed[consumer].initialize(1);
      partials_landed.initialize(1);
      Barrier::publish_initialization();
      if (split > 1 && rank == 0) partials_landed.arrive_expecting((split - 1) * partial_bytes);
    } else if (threadIdx.x == 32) {
      prefetch_map(p.b);
      EACH(part, parts) prefetch_map(p.a(part));
      if constexpr (passes_input) prefetch_map(p.passed_input);
      if constexpr (passes_output) prefetch_map(p.passed_output);
    }
    cluster > 1 ? sync_cluster() : __syncthreads();
  }
};

/// Walks along the depth: through the channels of each part of each tap in turn. A matrix has one tap.
template <typename Problem>
struct DepthWalk {
  const Problem& p;
  int part = 0;
  int channel = 0;
  /// Where this part's channels start in a row of b.
  int part_start = 0;
  int reach[axes > 0 ? axes : 1] = {};

  INLINE DepthWalk(const Problem& problem, u32 step) : p(problem) {
    const auto steps_of = [&](int which) { return ceil_div<u32>(p.channels(which), tile_depth); };
    if constexpr (axes > 0) {
      u32 steps_per_tap = 0;
      EACH(i, parts) steps_per_tap += steps_of(i);
      u32 tap = step / steps_per_tap;
      step %= steps_per_tap;
      EACH(i, parts) part_start += tap * p.channels(i);
      EACH(axis, axes) reach[axis] = tap % p.taps(axis) * p.dilation(axis), tap /= p.taps(axis);
    }
    EACH(i, parts - 1) {
      if (part == i && step >= steps_of(i)) step -= steps_of(i), part_start += p.channels(part++);
    }
    channel = step * tile_depth;
  }

  INLINE int depth() const { return part_start + channel; }

  INLINE void advance() {
    channel += tile_depth;
    if ((axes == 0 && parts == 1) || channel < p.channels(part)) return;
    channel = 0;
    part_start += p.channels(part);
    if (parts > 1 && ++part < parts) return;
    part = 0;
    if constexpr (axes > 0) {
      EACH(axis, axes) {
        reach[axis] += p.dilation(axis);
        if (reach[axis] < p.taps(axis) * p.dilation(axis)) return;
        reach[axis] = 0;
      }
    }
  }
};

template <typename Problem>
INLINE void produce(const Block<Problem>& block) {
  const Problem& p = block.p;
  const auto start_stage = [&](int stage, int depth, int column) {
    const u32 to = block.memory + stage * stage_bytes + a_bytes;
    block.full[stage].arrive_expecting(a_bytes + b_bytes);
    if constexpr (pair > 1) {
      multicast_tile(to + block.rank * (b_bytes / 2), block.full[stage], p.b, depth,
                     column + block.rank * (tile_columns / 2), 3);
    } else {
      load_tile(to, block.full[stage], p.b, depth, column);
    }
  };

  // Weights do not depend on the previous kernel. While it runs, fill the ring with them and bring the rest to L2.
  const DepthWalk<Problem> start(p, block.first_step);
  int started = 0;
  if (b_fixed) {
    const int column = block.column_of(block.first_tile);
    const int early_steps = block.row_of(block.first_tile) == 0 ? block.steps : lesser(block.steps, stages);
    DepthWalk<Problem> walk = start;
    for (int step = 0; step < early_steps; ++step, walk.advance()) {
      step < stages ? start_stage(started++, walk.depth(), column) : prefetch_tile(p.b, walk.depth(), column);
    }
  }

  RingPlace ring;
  for (int tile = block.first_tile; tile < p.tiles; tile += block.tile_stride) {
    // The second block of a pair may lie past the last row.
    const int row = lesser(block.row_of(tile), p.rows - 1), column = block.column_of(tile);
    int origin[axes > 0 ? axes : 1];
    u32 image = row;
    int first_channel = 0;
    if constexpr (grouped) first_channel = column / p.group_columns * p.channels(0);
    if constexpr (axes > 0) {
      EACH(axis, axes) {
        origin[axis] = image % p.output_size(axis) * p.stride(axis) - p.pad(axis);
        image /= p.output_size(axis);
      }
    }
    if (tile == block.first_tile) wait_for_previous_kernel();

    DepthWalk<Problem> walk = start;
    for (int step = 0; step < block.steps; ++step, walk.advance(), ring.advance()) {
      if (started > 0) {
        --started;
      } else {
        block.empty[ring.stage].wait(ring.parity ^ 1);
        start_stage(ring.stage, walk.depth(), column);
      }
      const u32 to = block.memory + ring.stage * stage_bytes;
      if constexpr (axes > 0) {
        load_pixels(to, block.full[ring.stage], p.a(walk.part), first_channel + walk.channel, origin, image,
                    walk.reach);
      } else {
        load_tile(to, block.full[ring.stage], p.a(walk.part), walk.channel, row);
      }
    }
  }
}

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
  f32* biases = reinterpret_cast<f32*>(shared_memory + biases_at) + index * tile_columns;
  RingPlace ring;

  INLINE void sync_group() const { sync_threads(1 + index, 128); }
  INLINE int turn_of(int which_team) const { return 1 + consumers + which_team; }

  INLINE void release(int stage) const {
    if constexpr (pair > 1) {
      if (thread < pair) block.empty[stage].arrive_in_block(thread);
    } else {
      if (thread == 0) block.empty[stage].arrive();
    }
  }

  /// The epilogue's operand lands where the results will be, once the last tile's have left.
  INLINE void request_input(int row, int column) const {
    if constexpr (passes_input) {
      if (thread == 0 && (split == 1 || block.rank == 0)) {
        wait_for_store_reads();
        block.input_landed[index].arrive_expecting(passing_bytes);
        EACH(chunk, chunks) {
          load_tile(passing + chunk * chunk_bytes, block.input_landed[index], p.passed_input,
                    column + chunk * chunk_columns, row);
        }
      }
      __syncwarp();
    }
  }

  template <typename AfterFirstStep, typename AfterLastStep>
  INLINE void multiply(Sums& sums, AfterFirstStep after_first_step, AfterLastStep after_last_step) {
    int previous = 0;
#pragma unroll 1
    for (int step = 0; step < block.steps; ++step, previous = ring.stage, ring.advance()) {
      const u32 stage = block.memory + ring.stage * stage_bytes;
      const u64 a = describe_operand<row_bytes>(stage + index % groups * group_rows * row_bytes);
      const u64 b = describe_operand<row_bytes>(stage + a_bytes);
      block.full[ring.stage].wait(ring.parity);
      begin_products();
      // Descriptors count in units of 16 bytes.
      EACH(k, tile_depth / 16)
      EACH(slab, slabs) start_product(sums[slab], a + slab * 4 * row_bytes + 2 * k, b + 2 * k, step > 0 || k > 0);
      end_product_group();
      wait_for_products<1>();
      step == 0 ? after_first_step() : release(previous);
    }
    after_last_step();
    wait_for_products<0>();
    EACH(slab, slabs) settle(sums[slab]);
    release(previous);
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
      const auto part = load<4>(reinterpret_cast<const f32*>(shared_memory + partial_at(other + 1, slab, j)));
      EACH(e, 4) sums[slab][4 * j + e] += part[e];
    }
  }

  /// Runs the epilogue on two neighbouring sums. A place past the edge takes the operands of the last one.
  INLINE auto finish_pair(int row, int column, Pack<f32, 2> sums, u32 input_pair) const {
    const auto finish = [&](int at_column, const auto& own) {
      const int inside_row = lesser(row, p.rows - 1), inside_column = lesser(at_column, p.columns - write_width);
      if constexpr (passes_input) {
        return p.finish(inside_row, inside_column, own, from_f16_pair(input_pair));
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

  /// A warp finishes 16 by 16 sums at a time. Results that go straight to memory wait for the rest of their chunk, as
  /// the compiler may not move the epilogue's loads past a store.
  INLINE void finish_tile(const Sums& sums, int row, int column) const {
    constexpr int blocks = chunk_columns / 16;
    const int warp_row = thread / 32 * 16;
    const auto row_of = [&](int slab, int i) { return row + slab * 64 + warp_row + i % 2 * 8 + lane / 4; };
    const auto column_of = [&](int j, int i) { return column + 16 * j + i / 2 * 8 + lane % 4 * 2; };
    EACH(chunk, chunks) {
      decltype(finish_pair(0, 0, {}, 0)) results[blocks][slabs][4];
      EACH(k, blocks) {
        const int j = chunk * blocks + k;
        Pack<f32, 2> bias[2];
        EACH(half, 2) bias[half] = load<2>(biases + 16 * j + 8 * half + lane % 4 * 2);
        EACH(slab, slabs) {
          const int in_chunk = (slab * 64 + warp_row + lane % 16) * chunk_columns + 16 * k + lane / 16 * 8;
          const u32 address = passing + chunk * chunk_bytes + swizzled<2 * chunk_columns>(2 * in_chunk);
          Fragment fragment = passes_input ? load_fragment(address) : Fragment{};
          EACH(i, 4) {
            const f32* own = sums[slab] + 8 * j + 2 * i;
            const auto pair = finish_pair(row_of(slab, i), column_of(j, i),
                                          {own[0] + bias[i / 2][0], own[1] + bias[i / 2][1]}, fragment[i]);
            if constexpr (passes_output) {
              fragment[i] = to_f16_pair(pair[0], pair[1]);
            } else {
              results[k][slab][i] = pair;
            }
          }
          if (passes_output) store_fragment(address, fragment);
        }
      }
      if constexpr (!passes_output) {
        EACH(k, blocks)
        EACH(slab, slabs) EACH(i, 4) store_pair(row_of(slab, i), column_of(chunk * blocks + k, i), results[k][slab][i]);
      }
    }
    if (passes_input || passes_output) publish_to_async_units();
    sync_group();
    if constexpr (passes_output) {
      if (thread == 0) {
        EACH(chunk, chunks)
        store_tile(p.passed_output, column + chunk * chunk_columns, row, passing + chunk * chunk_bytes);
        end_store_group();
      }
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
      f32 bias[own_biases];
      EACH(i, own_biases) bias[i] = p.bias(lesser(column + 128 * i + thread, p.columns - 1))[0];
      if (round == 0) wait_for_previous_kernel();

      // A lone team must not stand idle while its last results leave, so it starts multiplying first.
      const bool request_early = teams > 1 || round == 0;
      if (request_early) request_input(row, column);
      if (teams > 1 && tile != block.first_tile) sync_threads(turn_of(team), 128 * consumers);
      Sums sums;
      multiply(
          sums,
          [&] {
            if (!request_early) request_input(row, column);
          },
          [&] {
            if (teams > 1 && tile + block.tile_stride < p.tiles) signal_threads(turn_of(1 - team), 128 * consumers);
          });
      if (teams > 1) ring.skip(block.steps);
      if (split > 1 && block.rank > 0) return send_partial(sums);

      EACH(i, own_biases) {
        if (128 * i + thread < tile_columns) biases[128 * i + thread] = bias[i];
      }
      if (passes_output && thread == 0) wait_for_store_reads();
      sync_group();
      if (split > 1) add_partials(sums);
      if (passes_input) block.input_landed[index].wait(round & 1);
      finish_tile(sums, row, column);
    }
    if (passes_output && thread == 0) wait_for_store_reads();
  }
};

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  const Block<Problem> block = {p};
  block.set_up();
  // With a whole warp group to itself, the producer can lend its registers to the consumers.
  constexpr bool lends_registers = threads % 128 == 0;
  if (threadIdx.x >= 128 * consumers) {
    if constexpr (lends_registers) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 128 * consumers) produce(block);
  } else {
    if constexpr (lends_registers) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Consumer<Problem>{block}.consume();
  }
  // A block must outlive its partner's last signals.
  if (pair > 1) {
    __syncwarp();
    sync_cluster();
  }
}
