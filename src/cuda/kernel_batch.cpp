#include "cuda/kernel_batch.hpp"

#include <atomic>
#include <utility>

#include "base/threads.hpp"

namespace ingot::cuda {

void KernelBatch::add(const Program& program) {
  const auto [entry, added] = entries_.try_emplace(program.source);
  if (!added) return;
  entry->second.kernel = std::make_shared<Kernel>(program.kernel);
  entry->second.kernel->oldest_driver = toolchain_.oldest_driver();
  waiting_.push_back(&*entry);
}

void KernelBatch::compile(const Log& log) {
  const auto waiting = std::exchange(waiting_, {});
  if (waiting.empty()) return;
  const std::string stage = "compiling kernels";
  std::atomic<int64_t> done = 0;
  ThreadPool().for_each(std::ssize(waiting), [&](int64_t item, int thread) {
    auto& [source, entry] = *waiting[item];
    if (thread == 0) log.progress(stage, done, std::ssize(waiting));
    try {
      entry.kernel->image = toolchain_.compile(source);
    } catch (const Error& error) {
      entry.failure = error.what();
    }
    ++done;
  });
  log.progress(stage, done, std::ssize(waiting));
}

std::optional<Launch> KernelBatch::launch(const Program& program) const {
  const Entry& entry = entries_.at(program.source);
  if (!entry.failure.empty()) return std::nullopt;
  return Launch{entry.kernel, {program.blocks, 1, 1}, program.arguments};
}

}  // namespace ingot::cuda
