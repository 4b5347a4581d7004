#include "plan/host_device.hpp"

#include <chrono>
#include <cstring>
#include <new>

#include "base/pages.hpp"
#include "graph/checks.hpp"

namespace ingot {
namespace {

std::shared_ptr<void> from_system(int64_t bytes) {
  if (bytes >= huge_page_bytes) return allocate_huge_pages(bytes);
  static constexpr std::align_val_t alignment{256};
  void* memory = operator new(bytes, alignment, std::nothrow);
  if (memory == nullptr) fail(Fault::memory, "cannot allocate {} bytes of host memory: try smaller inputs", bytes);
  return {memory, [](void* block) { operator delete(block, alignment); }};
}

}  // namespace

bool HostDevice::can_run(const std::string& plan_target, std::span<const Task> /*tasks*/) const {
  return plan_target == target();
}

std::shared_ptr<void> HostDevice::allocate(int64_t bytes) { return budget_.allocate(bytes, from_system); }

void HostDevice::copy(void* to, const void* from, int64_t bytes, CopyKind /*kind*/, Stream /*stream*/) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void HostDevice::write_word(void* to, uint32_t word, Stream /*stream*/) { std::memcpy(to, &word, sizeof word); }

std::vector<double> HostDevice::time(const std::function<void()>& enqueue, int repeats, Stream /*stream*/) {
  std::vector<double> times(repeats);
  for (double& time : times) time = milliseconds_of(enqueue);
  return times;
}

void HostQueue::run_and_report(const Call& call, const Bindings& bindings) {
  try {
    run_call(call, bindings);
  } catch (const IndexError& error) {
    status_->report({RunFailure::Kind::bad_index, call.work_id, error.index, error.size});
  } catch (const OverflowError&) {
    status_->report({RunFailure::Kind::overflow, call.work_id});
  }
}

void HostQueue::run(const void* /*site*/, std::span<const Call> calls, const Bindings& bindings, Stream /*stream*/) {
  for (const Call& call : calls) run_and_report(call, bindings);
}

std::vector<double> HostQueue::profile(std::span<const Call> calls, const Bindings& bindings, Stream /*stream*/) {
  std::vector<double> times;
  for (const Call& call : calls) times.push_back(milliseconds_of([&] { run_and_report(call, bindings); }));
  return times;
}

double milliseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace ingot
