#include "cpu/program.hpp"

#include <algorithm>
#include <utility>

namespace ingot::cpu {
namespace {

constexpr int64_t cache_line = 64;
/// Less work than this is done sooner than another thread hears of it.
constexpr int64_t least_cost_of_share = 8192;
/// More shares even out the threads' speeds; fewer keep neighbouring items in one cache.
constexpr int64_t shares_per_thread = 16;

}  // namespace

int64_t Program::reserve(int64_t& used, int64_t bytes) {
  return std::exchange(used, used + divide_up(bytes, cache_line) * cache_line);
}

Array Program::scratch(DType dtype, Ints sizes) {
  const int64_t bytes = Type{dtype, to_shape(sizes)}.bytes().constant();
  return {Layout::dense(std::move(sizes)), {Buffer::Kind::scratch, reserve(scratch_bytes_, bytes)}, dtype};
}

Array Program::constant(Tensor tensor) {
  const Tensor& kept = constants_.emplace_back(std::move(tensor));
  return {Layout::dense(kept.shape()), {.constant = kept.bytes().data()}, kept.dtype()};
}

void Program::add_pass(int64_t items, int64_t cost, Work work) {
  if (items == 0) return;
  const int64_t worthwhile = items / divide_up(least_cost_of_share, std::max<int64_t>(cost, 1));
  const int64_t shares = threads_ == 1 ? 1 : std::clamp<int64_t>(worthwhile, 1, threads_ * shares_per_thread);
  loops_.back().passes.push_back({items, shares, std::move(work)});
}

void Program::add_loop(int64_t rounds, const std::function<void()>& add_passes) {
  loops_.push_back({rounds});
  add_passes();
  loops_.emplace_back();
}

void Program::run(std::span<void* const> operands, std::byte* memory, ThreadPool& pool) const {
  for (const Loop& loop : loops_) {
    for (Frame frame{operands, memory, memory + scratch_bytes_}; frame.round < loop.rounds; ++frame.round) {
      for (const Pass& pass : loop.passes) run_pass(pass, frame, pool);
    }
  }
}

void Program::run_pass(const Pass& pass, const Frame& frame, ThreadPool& pool) const {
  const auto run_share = [&](int64_t share, int thread) {
    Frame own = frame;
    own.thread_memory += thread * thread_bytes_;
    const int64_t end = pass.items * (share + 1) / pass.shares;
    for (int64_t item = pass.items * share / pass.shares; item < end; ++item) pass.work(own, item);
  };
  pool.for_each(pass.shares, std::cref(run_share));  // A reference fits in a std::function without allocating.
}

}  // namespace ingot::cpu
