// Attention on sm_90a. A block takes some queries of one head, 64 for each warp group. While a group weighs one tile's
// scores, the tensor cores multiply the last tile's weights by its values. Rows lie in swizzled chunks of 64 columns,
// which the copy engine fills up with zeros.
#pragma once
#include "hopper.cuh"
#include "running_softmax.cuh"
#include "wgmma.cuh"

constexpr int groups = threads / 128;
constexpr int key_chunks = ceil_div(key_size, 64), value_chunks = ceil_div(value_size, 64);
constexpr int query_chunk_bytes = 64 * 128, key_chunk_bytes = tile_keys * 128;
/// The results leave through the place of the queries.
constexpr int query_bytes = (key_chunks > value_chunks ? key_chunks : value_chunks) * query_chunk_bytes;

constexpr int keys_at = groups * query_bytes;
constexpr int values_at = keys_at + stages * key_chunks * key_chunk_bytes;
constexpr int barriers_at = values_at + stages * value_chunks * key_chunk_bytes;
constexpr int counters_at = barriers_at + 8 * (groups + 2 * stages);

template <typename Problem>
struct Group {
  const Problem& p;
  const Assignment block = {p, 64 * groups};
  int tiles = stages == 1 ? 1 : ceil_div(block.keys, tile_keys);
  int index = groups == 1 ? 0 : __shfl_sync(~0u, threadIdx.x / 128, 0);
  int lane = threadIdx.x % 32;
  int warp_row = threadIdx.x % 128 / 32 * 16;
  int first_query = block.first_query + 64 * index;
  bool leads = threadIdx.x % 128 == 0;

  u32 memory = ptx::cvta_to_shared(shared_memory);
  u32 queries = memory + index * query_bytes;
  Barrier keys_landed = {memory + barriers_at};
  Barrier values_landed = keys_landed[stages];
  Barrier queries_landed = values_landed[stages + index];
  u32* finished = reinterpret_cast<u32*>(shared_memory + counters_at);

  INLINE u32 keys_of(int tile) const { return memory + keys_at + tile % stages * key_chunks * key_chunk_bytes; }
  INLINE u32 values_of(int tile) const { return memory + values_at + tile % stages * value_chunks * key_chunk_bytes; }

  template <int chunks, int rows>
  INLINE void load_rows(u32 to, Barrier barrier, const TensorMap* map, int head, int first) const {
    barrier.arrive_expecting(chunks * rows * 128);
    EACH(chunk, chunks)
    load_tile(to + chunk * rows * 128, barrier, map, 64 * chunk, head, first, block.batch);
  }
  INLINE void load_keys(int tile) const {
    if (tile >= tiles) return;
    load_rows<key_chunks, tile_keys>(keys_of(tile), keys_landed[tile % stages], p.k, block.key_head, tile * tile_keys);
  }
  INLINE void load_values(int tile) const {
    if (tile >= tiles) return;
    load_rows<value_chunks, tile_keys>(values_of(tile), values_landed[tile % stages], p.v, block.key_head,
                                       tile * tile_keys);
  }

  INLINE void start() const {
    if (threadIdx.x == 0) {
      EACH(barrier, 2 * stages + groups) keys_landed[barrier].initialize(1);
      EACH(stage, stages) finished[stage] = 0;
      Barrier::publish_initialization();
    } else if (threadIdx.x == 32) {
      ptx::prefetch_tensormap(p.q);
      ptx::prefetch_tensormap(p.k);
      ptx::prefetch_tensormap(p.v);
      ptx::prefetch_tensormap(p.output);
    }
    __syncthreads();
    wait_for_previous_kernel();
    if (leads) load_rows<key_chunks, 64>(queries, queries_landed, p.q, block.head, first_query);
    if (threadIdx.x == 32) EACH(stage, stages) load_keys(stage), load_values(stage);
    prefetch_mask(0);
    queries_landed.wait(0);
  }

  /// The last group to be done with a tile's keys, and so with the values before them, asks for what takes their place.
  INLINE void refill(int tile) const {
    if (stages > 1 && leads && (groups == 1 || atomicInc(finished + tile % stages, groups - 1) == groups - 1)) {
      load_keys(tile + stages);
      if (tile > 0) load_values(tile - 1 + stages);
    }
  }

  INLINE void prefetch_mask(int tile) const {
    if constexpr (masked) {
      const int query = lesser(first_query + warp_row + lane / 2, p.queries() - 1);
      EACH(i, ceil_div(tile_keys, 64)) {
        p.prefetch_mask(block.batch, block.head, query,
                        lesser(tile * tile_keys + 64 * i + lane % 2 * 32, p.keys() - 1));
      }
    }
  }

  INLINE void start_scores(Scores& scores, int tile) const {
    const u64 a = describe_operand<128>(queries), b = describe_operand<128>(keys_of(tile));
    keys_landed[tile % stages].wait(tile / stages % 2);
    ptx::wgmma_fence();
    EACH(k, ceil_div(key_size, 16)) {
      ptx::wgmma_mma_async(scores, a + k / 4 * (query_chunk_bytes / 16) + k % 4 * 2,
                           b + k / 4 * (key_chunk_bytes / 16) + k % 4 * 2, k > 0);
    }
    ptx::wgmma_commit_group();
  }

  INLINE void start_results(Results& results, Pack<u32, 4> (&weights)[tile_keys / 16], int tile) const {
    const u64 b = describe_transposed_operand(values_of(tile), key_chunk_bytes);
    values_landed[tile % stages].wait(tile / stages % 2);
    settle(results);
    ptx::wgmma_fence();
    EACH(k, tile_keys / 16) ptx::wgmma_mma_async_trans_b(results, weights[k], b + k * 128, tile > 0 || k > 0);
    ptx::wgmma_commit_group();
  }

  INLINE Pack<f32, 2> weigh(RunningSoftmax& softmax, Scores& scores, int tile) const {
    const int first_key = tile * tile_keys, query = first_query + warp_row + lane / 4;
    settle(scores);
    if (first_key + tile_keys <= (causal ? lesser(p.keys(), first_query + 1) : p.keys())) {
      apply_mask<false>(p, block, query, first_key, scores);
    } else {
      apply_mask<true>(p, block, query, first_key, scores);
    }
    if (stages > 1) prefetch_mask(tile + 1);
    return softmax.weigh(scores);
  }

  /// Each warp sends its own rows.
  INLINE void write(const Results& results) const {
    EACH(j, ceil_div(value_size, 16)) {
      const u32 own_rows = index * query_bytes + j / 4 * query_chunk_bytes + warp_row * 128;
      if constexpr (quantizes) {
        EACH(i, 4) {
          const u32 place = swizzled<64>((i % 2 * 8 + lane / 4) * 64 + j % 4 * 16 + i / 2 * 8 + lane % 4 * 2);
          *reinterpret_cast<u16*>(shared_memory + own_rows + place) =
              bit_cast<u16>(p.quantize({results[8 * j + 2 * i], results[8 * j + 2 * i + 1]}));
        }
      } else {
        const u32 place = swizzled<128>(lane % 16 * 128 + j % 4 * 32 + lane / 16 * 16);
        ptx::stmatrix_x4(memory + own_rows + place, to_fragment(results + 8 * j));
      }
    }
    ptx::fence_proxy_async();
    __syncwarp();
    if (lane != 0) return;
    EACH(chunk, value_chunks) {
      ptx::cp_async_bulk_tensor_store(p.output, 64 * chunk, block.head, first_query + warp_row, block.batch,
                                      queries + chunk * query_chunk_bytes + warp_row * 128);
    }
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read();
  }
};

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  const Group<Problem> group = {p};
  group.start();

  RunningSoftmax softmax;
  Scores scores;
  Results results;
  Pack<u32, 4> weights[tile_keys / 16];
  const auto keep_weights = [&] { EACH(k, tile_keys / 16) weights[k] = to_fragment(scores + 8 * k); };
  group.start_scores(scores, 0);
  ptx::wgmma_wait_group<0>();
  group.refill(0);
  group.weigh(softmax, scores, 0);
  keep_weights();

#pragma unroll 1
  for (int tile = 1; tile < group.tiles; ++tile) {
    group.start_scores(scores, tile);
    group.start_results(results, weights, tile - 1);
    ptx::wgmma_wait_group<1>();
    const Pack<f32, 2> fade = group.weigh(softmax, scores, tile);
    ptx::wgmma_wait_group<0>();
    settle(results);
    settle(scores);
    group.refill(tile);
    rescale(results, fade);
    keep_weights();
  }
  group.start_results(results, weights, group.tiles - 1);
  const Pack<f32, 2> shares = softmax.shares(group.block.keys > 0);
  ptx::wgmma_wait_group<0>();
  settle(results);
  rescale(results, shares);
  group.write(results);
}
