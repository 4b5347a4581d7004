#include "cuda/compiler/tuner.hpp"

#include <algorithm>
#include <utility>

#include "base/hash.hpp"
#include "cuda/compiler/cross_check.hpp"
#include "graph/half.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

/// Where the operands of a chain of launches lie in the pool. Each launch has its own copy of the fixed ones.
struct Layout {
  std::vector<Ints> offsets;
  int64_t bytes = 0;

  Layout(const Task& task, const Shape& scratch, const Bindings& sizes) {
    Ints operand_bytes;
    for (const Types* types : {&task.inputs, &task.results}) {
      for (const Type& type : *types) operand_bytes.push_back(type.bytes().evaluate(sizes));
    }
    for (const int64_t size : evaluate(scratch, sizes)) operand_bytes.push_back(size);

    offsets.emplace_back();
    for (const int64_t size : operand_bytes) offsets[0].push_back(take(size));
    const int64_t chain_length = std::clamp<int64_t>((int64_t{160} << 20) / bytes, 3, 12);
    while (std::ssize(offsets) < chain_length) {
      Ints next = offsets.front();
      for (size_t i = 0; i < task.fixed.size(); ++i) {
        if (task.fixed[i] && operand_bytes[i] < most_copied_bytes) next[i] = take(operand_bytes[i]);
      }
      offsets.push_back(std::move(next));
    }
  }

 private:
  static constexpr int64_t most_copied_bytes = int64_t{64} << 20;

  int64_t take(int64_t size) { return std::exchange(bytes, bytes + (size / 1024 + 1) * 1024); }
};

/// Zeros would run faster than real data.
const std::vector<uint16_t>& timing_noise() {
  static const std::vector<uint16_t> noise = [] {
    std::vector<uint16_t> halves(size_t{1} << 16);
    for (size_t i = 0; i < halves.size(); ++i)
      halves[i] = to_f16(static_cast<float>(hash_combine(1, i) % 2048) / 2048 - 0.5F);
    return halves;
  }();
  return noise;
}

}  // namespace

Tuner::Tuner(std::shared_ptr<Gpu> gpu) : gpu_(std::move(gpu)), stream_(gpu_->make_stream()) {}

void Tuner::reserve(int64_t bytes) {
  if (bytes <= pool_bytes_) return;
  pool_.reset();
  pool_bytes_ = 0;
  pool_ = gpu_->allocate(bytes);
  pool_bytes_ = bytes;
}

void Tuner::fill(int64_t offset, int64_t bytes, std::span<const std::byte> pattern) {
  constexpr std::string_view action = "fill memory for tuning";
  if (bytes == 0) return;
  const Driver& driver = gpu_->driver();
  auto* start = static_cast<std::byte*>(pool_.get()) + offset;
  int64_t filled = std::min<int64_t>(std::ssize(pattern), bytes);
  driver.check(driver.cuMemcpyHtoDAsync_v2(start, pattern.data(), filled, stream_.get()), action);
  for (; filled < bytes; filled *= 2) {
    driver.check(driver.cuMemcpyDtoDAsync_v2(start + filled, start, std::min(filled, bytes - filled), stream_.get()),
                 action);
  }
}

void Tuner::bind(std::vector<BoundLaunch>& chain, const std::vector<Launch>& launches, const Ints& offsets,
                 const Bindings& sizes) {
  std::vector<void*> operands;
  for (const int64_t offset : offsets) operands.push_back(static_cast<std::byte*>(pool_.get()) + offset);
  for (const Launch& launch : launches) {
    const Resource& function = *loaded_.insert(gpu_->load(*launch.kernel)).first;
    chain.emplace_back(gpu_->driver(), launch, function, sizes, chain.size()).bind(operands);
  }
}

std::vector<double> Tuner::time(const Task& task, const Shape& scratch, std::span<const std::vector<Launch>> contenders,
                                const Bindings& sizes) {
  const Gpu::Scope scope(*gpu_);
  const Driver& driver = gpu_->driver();
  const Layout layout(task, scratch, sizes);
  // Copying this much empties the cache, and keeps the GPU busy while the host enqueues the next graph.
  const int64_t sweep_bytes = gpu_->architecture().rates.l2_bytes;
  reserve(layout.bytes + 2 * sweep_bytes);
  fill(0, layout.bytes + 2 * sweep_bytes, std::as_bytes(std::span(timing_noise())));
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    if (const std::optional<Tensor> typical = typical_pattern(task, i, sizes))
      fill(layout.offsets.front()[i], task.inputs[i].bytes().evaluate(sizes), typical->bytes());
  }
  auto* pool = static_cast<std::byte*>(pool_.get());

  std::vector<LaunchGraph> graphs;
  for (const std::vector<Launch>& launches : contenders) {
    std::vector<BoundLaunch> chain;
    for (const Ints& offsets : layout.offsets) bind(chain, launches, offsets, sizes);
    graphs.emplace_back(*gpu_, chain);
  }

  // Taking turns spreads any drift in the clock over all of them.
  constexpr int rounds = 4;
  const auto count = static_cast<int>(graphs.size());
  const auto sweep = [&] {
    std::byte* spare = pool + layout.bytes;
    driver.check(driver.cuMemcpyDtoDAsync_v2(spare + sweep_bytes, spare, sweep_bytes, stream_.get()),
                 "empty the cache");
  };
  const std::vector<double> runs =
      gpu_->time(rounds * count, stream_.get(), [&](int run) { graphs[run % count].enqueue(stream_.get()); }, sweep);
  std::vector<double> best(count, std::numeric_limits<double>::infinity());
  for (int run = 0; run < rounds * count; ++run) {
    best[run % count] = std::min(best[run % count], 1000 * runs[run] / static_cast<double>(layout.offsets.size()));
  }
  return best;
}

std::vector<Tensor> Tuner::sample_results(const Task& task, const Ints& offsets, const std::vector<Launch>& launches,
                                          const Bindings& sizes) {
  // What a kernel leaves unwritten must not pass for the last one's result.
  const std::vector<std::byte> poison(size_t{1} << 16, std::byte{0xff});
  const std::span<const int64_t> result_offsets = std::span(offsets).subspan(task.inputs.size());
  for (size_t i = 0; i < task.results.size(); ++i)
    fill(result_offsets[i], task.results[i].bytes().evaluate(sizes), poison);
  std::vector<BoundLaunch> chain;
  bind(chain, launches, offsets, sizes);
  for (BoundLaunch& launch : chain) launch.enqueue(stream_.get(), false);

  constexpr std::string_view action = "read a kernel's results";
  const Driver& driver = gpu_->driver();
  std::vector<Tensor> samples;
  for (size_t i = 0; i < task.results.size(); ++i) {
    const std::vector<ElementRange> ranges = cross_check_ranges(task.results[i].count().evaluate(sizes));
    const Tensor& sample = samples.emplace_back(task.results[i].dtype, Ints{std::ssize(ranges), ranges[0].count});
    const int64_t element_bytes = bits_of(sample.dtype()) / 8;
    std::byte* to = sample.bytes().data();
    for (const auto [first, count] : ranges) {
      const std::byte* from = static_cast<std::byte*>(pool_.get()) + result_offsets[i] + first * element_bytes;
      driver.check(driver.cuMemcpyDtoHAsync_v2(to, from, count * element_bytes, stream_.get()), action);
      to += count * element_bytes;
    }
  }
  driver.check(driver.cuStreamSynchronize(stream_.get()), action);
  return samples;
}

std::optional<size_t> Tuner::first_confirmed(const Task& task, const Shape& scratch,
                                             std::span<const std::vector<Launch>> contenders, const Bindings& sizes) {
  const Gpu::Scope scope(*gpu_);
  const Layout layout(task, scratch, sizes);
  reserve(layout.bytes);
  const Ints& offsets = layout.offsets.front();
  for (size_t i = 0; i < task.inputs.size(); ++i)
    fill(offsets[i], task.inputs[i].bytes().evaluate(sizes), cross_check_pattern(task, i, sizes).bytes());

  std::vector<std::vector<Tensor>> results;
  for (const std::vector<Launch>& launches : contenders) {
    const std::vector<Tensor> own = sample_results(task, offsets, launches, sizes);
    for (size_t earlier = 0; earlier < results.size(); ++earlier) {
      if (std::ranges::equal(results[earlier], own, results_agree)) return earlier;
    }
    results.push_back(own);
  }
  return std::nullopt;
}

}  // namespace ingot::cuda
