#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ingot {

/// The cores that this process may use, by its affinity mask and its cgroup's quota.
int usable_cores();

class ThreadPool {
 public:
  /// `threads` counts the caller; 0 means `usable_cores()`.
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const;

  /// Calls `work(item, thread)` for each item in [0, count) and returns when all are done. The caller works too, as
  /// thread 0. Each thread starts on its own run of items. The first exception stops the rest and is rethrown.
  void for_each(int64_t count, const std::function<void(int64_t item, int thread)>& work);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
