#include "emulator/gpu/grid.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "emulator/gpu/memory.hpp"

namespace ingot::emulator {
namespace {

Fibre launcher;
std::deque<Fibre> fibres;
std::vector<Thread> threads;
std::vector<Warp> warps;
/// The first of these that is ready runs. So some warps get as far ahead of others as the kernel's barriers allow.
std::vector<Warp*> priorities;
std::minstd_rand generator;
std::string failure;

uint64_t volume(uint3 size) { return uint64_t{size.x} * size.y * size.z; }

uint3 unflatten(uint64_t number, uint3 size) {
  return {unsigned(number % size.x), unsigned(number / size.x % size.y), unsigned(number / size.x / size.y)};
}

/// Takes a ready thread, from `warp` if it has one. Returns null if there is none at all.
Thread* take_ready_thread(Warp* warp) {
  if (warp == nullptr || warp->ready == 0) {
    if (generator() % 64 == 0) std::ranges::shuffle(priorities, generator);
    const auto found = std::ranges::find_if(priorities, [](const Warp* other) { return other->ready != 0; });
    if (found == priorities.end()) return nullptr;
    warp = *found;
  }
  const int first = static_cast<int>(generator() % 32);
  const int lane = (first + std::countr_zero(std::rotr(warp->ready, first))) % 32;
  warp->ready &= ~(1U << lane);
  return warp->lanes + lane;
}

void execute_if_converged(Thread& thread) {
  Warp& warp = *thread.warp;
  const uint32_t members = thread.mask & warp.alive;
  if ((members & ~warp.converging) != 0) return;
  std::array<void*, 32> operands = {};
  for (unsigned lane = 0; lane < 32; ++lane) {
    if ((members >> lane & 1) == 0) continue;
    const Thread& member = warp.lanes[lane];
    // That lane may yet come here, once the collective of another mask lets it go.
    if (member.mask != thread.mask) return;
    if (member.collective != thread.collective)
      fault("its lane is at {} while lane {} is at {}", thread.collective->name, lane, member.collective->name);
    operands[lane] = member.operands;
  }
  thread.collective->execute(operands);
  warp.converging &= ~members;
  warp.ready |= members;
}

void check_finished(const Block& block) {
  if (cluster.launch->is_dependent && !block.has_waited_for_previous_kernel)
    fault("its block exits without griddepcontrol.wait, so a later kernel could overtake an earlier one");
  for (const auto& [address, mbarrier] : block.mbarriers) {
    if (!mbarrier.in_flight.empty()) fault("its block exits while a copy into its shared memory is in flight");
  }
}

/// Barriers do not wait for threads that have exited.
void exit_thread() {
  Block& block = *current->block;
  Warp& warp = *current->warp;
  if (!current->bulk_stores.is_empty()) fault("it exits before its TMA stores have read their shared memory");
  if (!current->wgmmas.is_empty()) fault("it exits while a wgmma is in flight");
  warp.alive &= ~(1U << current->lane());
  for (unsigned lane = 0; lane < 32 && warp.converging != 0; ++lane) {
    if (warp.converging >> lane & 1) execute_if_converged(warp.lanes[lane]);
  }
  block.barriers[0].release_if_complete(--block.alive);
  cluster.barrier.release_if_complete(--cluster.alive);
  if (block.alive == 0) check_finished(block);
}

void run_thread() {
  cluster.launch->entry->run(cluster.launch->arguments.data());
  exit_thread();
  suspend(nullptr);
}

void set_up_block(unsigned rank, uint64_t number) {
  const Launch& launch = *cluster.launch;
  const auto size = static_cast<unsigned>(volume(launch.block));
  Block& block = cluster.blocks[rank];
  block = {.index = unflatten(number, launch.grid), .rank = rank, .alive = size};
  block.warpgroups.resize(size / 128);
  std::memset(shared_memory_of(rank), poison, launch.shared_bytes);

  for (unsigned i = 0; i < size; ++i) {
    Thread& thread = threads[rank * size + i];
    Warp& warp = warps[rank * ((size + 31) / 32) + i / 32];
    if (i % 32 == 0) warp = {.lanes = &thread};
    warp.ready = warp.alive |= 1U << i % 32;
    thread.fibre = &fibres[rank * size + i];
    thread.fibre->restart();
    thread.block = &block;
    thread.warp = &warp;
    thread.number = i;
    thread.index = unflatten(i, launch.block);
    thread.has_waited_for_previous_kernel = false;
    thread.copies.clear();
    thread.wgmmas_issued = 0;
  }
}

std::string describe_deadlock() {
  std::map<std::string_view, int> counts;
  for (const Thread& thread : threads) {
    if (thread.waits_at != nullptr) ++counts[thread.waits_at];
  }
  std::vector<std::string> parts;
  for (const auto& [instruction, count] : counts) parts.push_back(text("{} at {}", count, instruction));
  return text("block {} is deadlocked, with threads waiting: {}", cluster.blocks[0].index.x, join(parts));
}

void run_cluster(uint64_t number) {
  const Launch& launch = *cluster.launch;
  cluster.alive = threads.size();
  cluster.barrier = {};
  for (unsigned rank = 0; rank < launch.cluster; ++rank) set_up_block(rank, number * launch.cluster + rank);
  std::fill(launch.entry->static_shared_memory, launch.entry->end, static_cast<char>(poison));
  std::ranges::shuffle(priorities, generator);
  current = take_ready_thread(nullptr);
  launcher.switch_to(*current->fibre);
  if (failure.empty() && cluster.alive > 0) failure = describe_deadlock();
}

}  // namespace

std::string run_kernel(const Launch& launch, uint64_t seed) {
  // The linker may pad the end of the library to 8 bytes.
  if (launch.cluster > 1 && launch.entry->end - launch.entry->static_shared_memory >= 8)
    return "static shared memory is not emulated in a cluster";
  generator.seed(seed);
  failure.clear();
  cluster = {.launch = &launch, .blocks = std::vector<Block>(launch.cluster)};
  threads.assign(launch.cluster * volume(launch.block), {});
  while (fibres.size() < threads.size()) fibres.emplace_back(run_thread);
  warps.assign(launch.cluster * ((volume(launch.block) + 31) / 32), {});
  priorities.clear();
  for (Warp& warp : warps) priorities.push_back(&warp);
  count_launch(launch.is_dependent);

  std::vector<uint32_t> order(volume(launch.grid) / launch.cluster);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, generator);
  for (size_t i = 0; i < order.size() && failure.empty(); ++i) run_cluster(order[i]);
  return failure;
}

void suspend(const char* instruction) {
  Thread& thread = *current;
  thread.waits_at = instruction;
  current = take_ready_thread(thread.warp);
  if (current != &thread) thread.fibre->switch_to(current != nullptr ? *current->fibre : launcher);
}

void stop_kernel(std::string reason) {
  failure = text("in thread {} of block {}, {}", current->number, current->block->index.x, std::exchange(reason, {}));
  current->fibre->switch_to(launcher);
  std::abort();
}

void converge(const Collective& collective, uint32_t mask, void* operands) {
  Thread& thread = *current;
  if ((mask >> thread.lane() & 1) == 0) fault("the mask of {} leaves out its own lane", collective.name);
  thread.collective = &collective;
  thread.mask = mask;
  thread.operands = operands;
  thread.warp->converging |= 1U << thread.lane();
  execute_if_converged(thread);
  suspend(collective.name);
}

void Barrier::release_if_complete(unsigned expected) {
  if (arrived < expected) return;
  for (Thread* thread : waiting) wake(*thread);
  waiting.clear();
  arrived = 0;
}

void Barrier::arrive_and_wait(unsigned expected, const char* instruction) {
  ++arrived;
  waiting.push_back(current);
  release_if_complete(expected);
  suspend(instruction);
}

uint3 thread_index() { return current->index; }
uint3 block_index() { return current->block->index; }
uint3 block_size() { return cluster.launch->block; }
uint3 grid_size() { return cluster.launch->grid; }

}  // namespace ingot::emulator
