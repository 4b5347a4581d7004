#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/memory_budget.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/toolchain/architecture.hpp"
#include "plan/routine.hpp"

namespace ingot::cuda {

/// Something of the driver's. It keeps its GPU's context alive, so things may be released in any order.
using Resource = std::shared_ptr<void>;

/// One GPU and its primary context, which Ingot shares with the CUDA runtime and PyTorch.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  /// Makes the context current on this thread, and afterwards restores the caller's. Every driver call needs one.
  /// It also relaxes the thread's capture mode. Otherwise allocating, loading or waiting on any stream would break a
  /// capture that the caller, or another of its threads, has begun.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Driver& driver_;
    CaptureMode callers_mode_ = CaptureMode::relaxed;
  };

  explicit Gpu(int ordinal, const MemoryOptions& memory = {});
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  const Driver& driver() const { return driver_; }
  const std::string& name() const { return name_; }
  const Architecture& architecture() const { return architecture_; }
  int attribute(DeviceAttribute attribute) const;

  Resource own(Handle handle, Status (*release)(Handle));
  Resource allocate(int64_t bytes);
  /// Page-locked host memory that kernels can reach.
  Resource allocate_mapped(int64_t bytes);
  Resource make_stream();
  /// An event to record after each run. Memory and kernels are released only once all such events have passed, which
  /// spares waiting for the whole context: that is an error while any stream is being captured.
  Resource make_run_event();
  /// The kernel's entry point. Equal kernels are loaded once.
  Resource load(const Kernel& kernel);

  /// Calls `enqueue(i)` for each i below `count`, waits, and returns the milliseconds that each one's work took.
  /// `prepare` comes before each, and is not timed.
  std::vector<double> time(int count, Handle stream, const std::function<void(int)>& enqueue,
                           const std::function<void()>& prepare = {});

 private:
  /// `once_idle` is for what running kernels may still use.
  Resource own(Handle handle, Status (*release)(Handle), bool once_idle);
  Resource allocate_from_driver(int64_t bytes);
  void wait_for_runs();

  Driver driver_;
  MemoryBudget budget_;
  int device_ = 0;
  Handle context_ = nullptr;
  std::string name_;
  Architecture architecture_;
  std::mutex functions_mutex_;
  std::map<std::string, std::weak_ptr<void>> functions_;
  std::mutex run_events_mutex_;
  std::vector<std::weak_ptr<void>> run_events_;
};

}  // namespace ingot::cuda
