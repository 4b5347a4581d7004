#include "emulator/ptx/barrier.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/gpu/memory.hpp"
#include "ptx/barrier.cuh"

namespace ingot::emulator {
namespace {

constexpr int most_in_mbarrier = (1 << 20) - 1;

Barrier& named_barrier(int name, int threads) {
  if (name < 0 || name >= 16 || threads % 32 != 0) fault("there is no barrier {} of {} threads", name, threads);
  return current->block->barriers[name];
}

Mbarrier& mbarrier_in_cluster(u32 address) {
  cluster_bytes_at(address, 8, 8);
  auto& mbarriers = cluster.blocks[rank_of(address)].mbarriers;
  const auto found = mbarriers.find(address);
  if (found == mbarriers.end()) fault("it uses the mbarrier at {:#x} before mbarrier.init", address);
  return found->second;
}

Mbarrier& own_mbarrier(u32 address) {
  shared_bytes_at(address, 8, 8);
  return mbarrier_in_cluster(address);
}

/// Completes the phase if it can. Transfers land as late as possible: when they are all that a waiting thread lacks.
void advance(Mbarrier& mbarrier, bool is_awaited) {
  if (mbarrier.pending_arrivals > 0) return;
  if (is_awaited && mbarrier.bytes_in_flight >= mbarrier.pending_bytes) {
    for (; mbarrier.pending_bytes > 0; mbarrier.in_flight.pop_front()) {
      const Transfer& transfer = mbarrier.in_flight.front();
      std::ranges::copy(transfer.bytes, transfer.to);
      mbarrier.pending_bytes -= std::ssize(transfer.bytes);
      mbarrier.bytes_in_flight -= std::ssize(transfer.bytes);
    }
    if (mbarrier.pending_bytes < 0) fault("an mbarrier gets {} more bytes than it expects", -mbarrier.pending_bytes);
  }
  if (mbarrier.pending_bytes != 0) return;
  mbarrier.parity ^= 1;
  mbarrier.pending_arrivals = mbarrier.arrivals;
  for (Thread* thread : mbarrier.waiting) wake(*thread);
  mbarrier.waiting.clear();
}

void arrive(Mbarrier& mbarrier, int expected_bytes) {
  if (mbarrier.pending_arrivals == 0) fault("it arrives at an mbarrier whose phase has had all its arrivals");
  mbarrier.pending_bytes += expected_bytes;
  if (mbarrier.pending_bytes > most_in_mbarrier) fault("an mbarrier cannot expect {} bytes", mbarrier.pending_bytes);
  --mbarrier.pending_arrivals;
  advance(mbarrier, !mbarrier.waiting.empty());
}

}  // namespace

void sync_block() { current->block->barriers[0].arrive_and_wait(current->block->alive, "__syncthreads"); }

void start_transfer(uint32_t to, size_t alignment, std::vector<std::byte> bytes, uint32_t address) {
  if (rank_of(to) != rank_of(address)) fault("it copies into one block, but signals the mbarrier of another");
  std::byte* target = cluster_bytes_at(to, bytes.size(), alignment);
  std::memset(target, poison, bytes.size());
  Mbarrier& mbarrier = mbarrier_in_cluster(address);
  mbarrier.bytes_in_flight += std::ssize(bytes);
  mbarrier.in_flight.push_back({target, std::move(bytes)});
  advance(mbarrier, !mbarrier.waiting.empty());
}

}  // namespace ingot::emulator

namespace ptx {

using namespace ingot::emulator;

void bar_sync(int barrier, int threads) { named_barrier(barrier, threads).arrive_and_wait(threads, "bar.sync"); }

void bar_arrive(int barrier, int threads) {
  Barrier& named = named_barrier(barrier, threads);
  ++named.arrived;
  named.release_if_complete(threads);
}

void barrier_cluster_arrive_and_wait() { cluster.barrier.arrive_and_wait(cluster.alive, "barrier.cluster"); }

u32 mapa_shared_cluster(u32 address, u32 rank) {
  if (rank >= cluster.blocks.size()) fault("mapa asks for block {} of a cluster of {}", rank, cluster.blocks.size());
  return with_rank(address, rank);
}

void mbarrier_init(u32 mbarrier, int arrivals) {
  if (arrivals < 1 || arrivals > most_in_mbarrier) fault("an mbarrier cannot count {} arrivals", arrivals);
  // Its state is kept elsewhere, but data that shared its place would be lost on a GPU.
  std::memset(shared_bytes_at(mbarrier, 8, 8), poison, 8);
  current->block->mbarriers[mbarrier] = {.arrivals = arrivals, .pending_arrivals = arrivals};
}

void mbarrier_arrive(u32 mbarrier) { arrive(own_mbarrier(mbarrier), 0); }
void mbarrier_arrive_cluster(u32 mbarrier) { arrive(mbarrier_in_cluster(mbarrier), 0); }
void mbarrier_arrive_expect_tx(u32 mbarrier, int bytes) { arrive(own_mbarrier(mbarrier), bytes); }

void mbarrier_wait_parity(u32 address, int parity) {
  Mbarrier& mbarrier = own_mbarrier(address);
  if (mbarrier.parity == parity) advance(mbarrier, true);
  while (mbarrier.parity == parity) {
    mbarrier.waiting.push_back(current);
    suspend("mbarrier.try_wait");
  }
}

void st_async_v4(u32 to, u32 mbarrier, u32 a, u32 b, u32 c, u32 d) {
  const std::array words = {a, b, c, d};
  const auto bytes = std::as_bytes(std::span(words));
  start_transfer(to, 16, {bytes.begin(), bytes.end()}, mbarrier);
}

}  // namespace ptx
