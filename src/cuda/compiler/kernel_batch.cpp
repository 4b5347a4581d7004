#include "cuda/compiler/kernel_batch.hpp"

#include <chrono>
#include <utility>

#include "base/threads.hpp"
#include "cuda/toolchain/nvrtc_instances.hpp"

namespace ingot::cuda {

KernelBatch::~KernelBatch() {
  {
    const std::lock_guard lock(mutex_);
    waiting_.clear();
  }
  for (std::thread& thread : threads_) thread.join();
}

void KernelBatch::add(const Program& program) {
  if (program.next) add(*program.next);
  const auto [entry, added] = entries_.try_emplace(program.source);
  if (!added) return;
  entry->second.kernel = std::make_shared<Kernel>(program.kernel);
  entry->second.kernel->oldest_driver = toolchain_.oldest_driver();
  const std::lock_guard lock(mutex_);
  waiting_.push_back(&*entry);
}

void KernelBatch::start() {
  // Loading NVRTC again takes as long as a few kernels do.
  constexpr int64_t kernels_per_instance = 12;
  static const int cores = usable_cores();
  const std::lock_guard lock(mutex_);
  const int64_t wanted = std::min<int64_t>(cores, std::ssize(waiting_));
  const int64_t instances = std::clamp<int64_t>(
      std::min(wanted / threads_per_nvrtc, std::ssize(waiting_) / kernels_per_instance), 1, most_nvrtc_instances);
  for (; working_threads_ < wanted; ++working_threads_)
    threads_.emplace_back(&KernelBatch::work, this, static_cast<int>(working_threads_ % instances));
}

void KernelBatch::work(int instance) {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    auto& [source, entry] = *waiting_.front();
    waiting_.pop_front();
    lock.unlock();
    try {
      entry.kernel->image = toolchain_.compile(source, instance);
    } catch (const std::exception& error) {
      entry.failure = error.what();
    }
    lock.lock();
    entry.is_finished = true;
    ++finished_;
    finished_one_.notify_one();
  }
  --working_threads_;
}

void KernelBatch::wait_until(const std::function<bool()>& is_ready, const Log& log) {
  start();
  std::unique_lock lock(mutex_);
  while (!is_ready()) {
    finished_one_.wait_for(lock, std::chrono::milliseconds(200));
    const int64_t finished = finished_;
    lock.unlock();
    log.progress("compiling kernels", finished, std::ssize(entries_));
    lock.lock();
  }
}

void KernelBatch::wait_for(const Program& program, const Log& log) {
  const Entry& entry = entries_.at(program.source);
  wait_until([&] { return entry.is_finished; }, log);
  if (program.next) wait_for(*program.next, log);
}

void KernelBatch::compile(const Log& log) {
  wait_until([&] { return finished_ == std::ssize(entries_); }, log);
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
