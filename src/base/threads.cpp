#include "base/threads.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/system.hpp"

namespace ingot {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Lets threads wait for a change to atomics: spinning across the gap between two kernels, and asleep after that.
class Signal {
 public:
  template <typename Ready>
  void wait(const Ready& ready) {
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (std::chrono::steady_clock::now() < give_up) {
      for (int spin = 0; spin < 16; ++spin) {
        if (ready()) return;
        relax();
      }
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_ = 0;
};

/// The items that are left of one thread's part of a job.
struct alignas(64) Part {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

struct Job {
  int64_t count;
  const std::function<void(int64_t, int)>* work;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;

  void drain(Part& part, int thread) noexcept {
    try {
      for (int64_t item = 0; !failed && (item = part.next++) < part.end;) (*work)(item, thread);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }

  void do_alone() noexcept {
    Part whole{.end = count};
    drain(whole, 0);
  }
};

/// The helper threads. They serve one job at a time, and a job never waits for a helper that has not yet joined it.
class Workers {
 public:
  explicit Workers(int threads) : parts_(threads) {
    try {
      for (int thread = 1; thread < threads; ++thread) helpers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error&) {
      helpers_.shrink_to_fit();  // The system allows no more threads, so these do the work.
    }
  }

  ~Workers() {
    stopping_ = true;
    posted_.notify();
    for (std::thread& helper : helpers_) helper.join();
  }

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// False in the child of a fork, which has none of the threads and may have their locks held.
  bool is_alive() const { return fork_depth_ == fork_depth(); }

  /// While the workers are taken, by another thread or by a job that this one is part of, the caller works alone.
  void run(Job& job) {
    if (taken_.exchange(true)) return job.do_alone();
    for (int64_t i = 0; i < std::ssize(parts_); ++i) {
      parts_[i].next = job.count * i / std::ssize(parts_);
      parts_[i].end = job.count * (i + 1) / std::ssize(parts_);
    }
    job_ = &job;
    ++jobs_posted_;
    posted_.notify();
    take_part(job, 0);
    job_ = nullptr;
    left_.wait([this] { return working_ == 0; });
    taken_ = false;
  }

 private:
  /// A thread starts on the same part of every job, which its cache may still hold, and then helps the others.
  void take_part(Job& job, int thread) {
    for (size_t i = 0; i < parts_.size(); ++i) job.drain(parts_[(thread + i) % parts_.size()], thread);
  }

  void serve(int thread) {
    for (uint64_t seen = 0; !stopping_;) {
      posted_.wait([&] { return jobs_posted_ != seen || stopping_; });
      seen = jobs_posted_;
      ++working_;
      if (Job* job = job_) take_part(*job, thread);
      if (--working_ == 0) left_.notify();
    }
  }

  int fork_depth_ = fork_depth();
  std::atomic<bool> taken_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint64_t> jobs_posted_ = 0;
  std::atomic<int> working_ = 0;
  Signal posted_;
  Signal left_;
  std::vector<Part> parts_;
  std::vector<std::thread> helpers_;
};

}  // namespace

struct ThreadPool::State {
  int threads = 1;
  std::atomic<Workers*> workers = nullptr;

  /// Started on first use, and again after a fork. Dead workers cannot be destroyed safely, so they are abandoned.
  Workers& living_workers() {
    Workers* current = workers;
    if (current != nullptr && current->is_alive()) return *current;
    auto fresh = std::make_unique<Workers>(threads);
    return workers.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
  }
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) {
  state_->threads = threads > 0 ? threads : usable_cores();
}

ThreadPool::~ThreadPool() {
  const Workers* workers = state_->workers;
  if (workers != nullptr && workers->is_alive()) delete workers;
}

int ThreadPool::size() const { return state_->threads; }

void ThreadPool::for_each(int64_t count, const std::function<void(int64_t item, int thread)>& work) {
  Job job{count, &work};
  if (count > 1 && size() > 1) {
    state_->living_workers().run(job);
  } else {
    job.do_alone();
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace ingot
