#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace ingot {

/// The caller's say over a device's memory.
struct MemoryOptions {
  /// The most bytes that may be held at once; 0 for no limit.
  int64_t limit = 0;
  /// Both or neither. `allocate` gives memory aligned to 256 bytes, or null to refuse.
  std::function<void*(int64_t bytes)> allocate;
  std::function<void(void* memory, int64_t bytes)> release;
};

/// Every block of a device's memory comes through here. Threads may share it, and blocks may outlive it.
class MemoryBudget {
 public:
  using Source = std::function<std::shared_ptr<void>(int64_t bytes)>;

  explicit MemoryBudget(MemoryOptions options = {}) : options_(std::move(options)) {}

  bool has_limit() const { return options_.limit > 0; }
  bool has_allocator() const { return options_.allocate != nullptr; }

  /// From the caller's allocator, or else from `usual`. A refusal throws Fault::memory.
  std::shared_ptr<void> allocate(int64_t bytes, const Source& usual) const;

 private:
  std::shared_ptr<void> from_caller(int64_t bytes) const;

  MemoryOptions options_;
  std::shared_ptr<std::atomic<int64_t>> held_ = std::make_shared<std::atomic<int64_t>>();
};

}  // namespace ingot
