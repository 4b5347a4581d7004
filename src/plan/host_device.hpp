#pragma once

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

namespace ingot {

/// What all devices that work in the host's memory have in common.
class HostDevice : public Device {
 public:
  explicit HostDevice(const MemoryOptions& memory) : budget_(memory) {}

  bool is_host() const override { return true; }
  bool can_run(const std::string& plan_target, std::span<const Task> tasks) const override;

  std::shared_ptr<void> allocate(int64_t bytes) override;
  void copy(void* to, const void* from, int64_t bytes, CopyKind kind, Stream stream) override;
  void write_word(void* to, uint32_t word, Stream stream) override;
  void synchronize(Stream /*stream*/) override {}
  std::vector<double> time(const std::function<void()>& enqueue, int repeats, Stream stream) override;

 protected:
  const MemoryBudget& budget() const { return budget_; }

 private:
  MemoryBudget budget_;
};

/// A queue whose calls are finished when they return.
class HostQueue : public Queue {
 public:
  const std::shared_ptr<RunStatus>& status() const override { return status_; }
  void run(const void* site, std::span<const Call> calls, const Bindings& bindings, Stream stream) override;
  std::vector<double> profile(std::span<const Call> calls, const Bindings& bindings, Stream stream) override;

 private:
  /// It may throw the errors of graph/checks.hpp.
  virtual void run_call(const Call& call, const Bindings& bindings) = 0;
  void run_and_report(const Call& call, const Bindings& bindings);

  std::shared_ptr<RunStatus> status_ = std::make_shared<RunStatus>();
};

double milliseconds_of(const std::function<void()>& work);

}  // namespace ingot
