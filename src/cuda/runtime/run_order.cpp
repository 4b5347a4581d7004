#include "cuda/runtime/run_order.hpp"

#include <atomic>
#include <utility>

#include "base/error.hpp"

namespace ingot::cuda {
namespace {

/// What a graph of the caller's holds on to.
struct GraphHoldings {
  RunOrder::Used used;
  GraphHoldings* next = nullptr;
};

/// Those of graphs that are gone. The driver says so on a thread that must not call it, so they are released later.
std::atomic<GraphHoldings*> abandoned_holdings = nullptr;

void abandon(void* pointer) {
  auto* holdings = static_cast<GraphHoldings*>(pointer);
  holdings->next = abandoned_holdings;
  while (!abandoned_holdings.compare_exchange_weak(holdings->next, holdings)) {
  }
}

void release_abandoned() {
  if (abandoned_holdings == nullptr) return;
  for (GraphHoldings* holdings = abandoned_holdings.exchange(nullptr); holdings != nullptr;) {
    delete std::exchange(holdings, holdings->next);
  }
}

}  // namespace

RunOrder::RunOrder(Gpu& gpu) : gpu_(&gpu), last_run_(gpu.make_run_event()) { release_abandoned(); }

RunOrder::~RunOrder() {
  try {
    wait();
  } catch (const Error&) {  // A GPU that is lost runs nothing.
  }
  release_abandoned();
}

uint64_t RunOrder::begin_run(Handle stream) {
  release_abandoned();
  const Gpu::Scope scope(*gpu_);
  const Driver& driver = gpu_->driver();
  int capturing = 0;
  driver.check(driver.cuStreamIsCapturing(stream, &capturing), "use the stream");
  is_capturing_ = capturing != 0;
  if (is_capturing_) {
    uint64_t id = 0;
    if (driver.cuStreamGetCaptureInfo_v2 != nullptr) {
      driver.check(driver.cuStreamGetCaptureInfo_v2(stream, &capturing, &id, &capturing_graph_, nullptr, nullptr),
                   "use the stream");
    }
    return id + 1;
  }
  const bool is_same_stream = last_stream_ == stream && reinterpret_cast<uintptr_t>(stream) != per_thread_stream;
  if (last_stream_ && !is_same_stream) {
    driver.check(driver.cuStreamWaitEvent(stream, last_run_.get(), 0), "order a run after the one before");
  }
  return 0;
}

void RunOrder::end_run(Handle stream, const Used& used) noexcept {
  try {
    const Gpu::Scope scope(*gpu_);
    if (std::exchange(is_capturing_, false)) return keep_with_graph(used);
    gpu_->driver().cuEventRecord(last_run_.get(), stream);
    last_stream_ = stream;
  } catch (const Error&) {  // The next call that needs the GPU says that it is lost.
  }
}

void RunOrder::keep_with_graph(const Used& used) {
  const Driver& driver = gpu_->driver();
  const Handle graph = std::exchange(capturing_graph_, nullptr);
  auto holdings = std::make_unique<GraphHoldings>(GraphHoldings{used});
  Handle object = nullptr;
  if (graph != nullptr &&
      driver.cuUserObjectCreate(&object, holdings.get(), abandon, 1, user_object_without_sync) == Status::success) {
    holdings.release();  // The user object has it.
    driver.cuGraphRetainUserObject(graph, object, 1, move_user_object);
  } else {
    kept_.insert(kept_.end(), used.begin(), used.end());
  }
}

void RunOrder::wait() const {
  if (!last_stream_) return;
  const Gpu::Scope scope(*gpu_);
  gpu_->driver().check(gpu_->driver().cuEventSynchronize(last_run_.get()), "finish the GPU's work");
}

}  // namespace ingot::cuda
