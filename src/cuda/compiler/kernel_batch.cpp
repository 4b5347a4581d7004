#include "cuda/compiler/kernel_batch.hpp"

#include <atomic>
#include <utility>

#include "base/threads.hpp"

namespace ingot::cuda {

void KernelBatch::add(const Program& program) {
  if (program.next) add(*program.next);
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

void KernelBatch::dump(const std::vector<const Program*>& programs, const Log& log) {
  std::vector<const Program*> fresh;
  for (const Program* program : programs) {
    for (; program != nullptr; program = program->next.get()) {
      if (!std::exchange(entries_.at(program->source).is_dumped, true)) fresh.push_back(program);
    }
  }
  std::vector<std::string> ptx(fresh.size());
  ThreadPool().for_each(std::ssize(fresh),
                        [&](int64_t i, int /*thread*/) { ptx[i] = toolchain_.ptx_of(fresh[i]->source); });
  for (size_t i = 0; i < fresh.size(); ++i) {
    log.on_dump(Dump::kernel_source, fresh[i]->kernel.name, fresh[i]->source);
    log.on_dump(Dump::kernel_ptx, fresh[i]->kernel.name, ptx[i]);
  }
  for (const KernelFile& file : kernel_files()) log.on_dump(Dump::kernel_header, std::string(file.name), file.text);
}

const std::string& KernelBatch::failure(const Program& program) const {
  const std::string& own = entries_.at(program.source).failure;
  return own.empty() && program.next ? failure(*program.next) : own;
}

std::vector<Launch> KernelBatch::launches(const Program& program) const {
  std::vector<Launch> launches;
  for (const Program* step = &program; step != nullptr; step = step->next.get()) {
    launches.push_back({entries_.at(step->source).kernel, {step->blocks, 1, 1}, step->arguments});
  }
  return launches;
}

}  // namespace ingot::cuda
