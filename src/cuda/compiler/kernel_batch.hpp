#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "cuda/codegen/kernel_source.hpp"
#include "cuda/toolchain/toolchain.hpp"

namespace ingot::cuda {

/// A queue of programs that other threads compile, each distinct one once, while the caller times those that are ready.
class KernelBatch {
 public:
  explicit KernelBatch(const Toolchain& toolchain) : toolchain_(toolchain) {}
  ~KernelBatch();
  KernelBatch(const KernelBatch&) = delete;
  KernelBatch& operator=(const KernelBatch&) = delete;

  void add(const Program& program);
  /// Sets threads to work on what has been added, in that order.
  void start();
  /// These start the work too, and wait for one program or for all.
  void wait_for(const Program& program, const Log& log);
  void compile(const Log& log);

  /// Of a program that was waited for. It is empty if that compiled.
  const std::string& failure(const Program& program) const;
  /// Of a program that compiled.
  std::vector<Launch> launches(const Program& program) const;
  /// Gives the log the source and the PTX of those programs that it has not had yet.
  void dump(const std::vector<const Program*>& programs, const Log& log);

 private:
  struct Entry {
    std::shared_ptr<Kernel> kernel;
    std::string failure;
    bool is_finished = false;
    bool is_dumped = false;
  };

  void work(int instance);
  void wait_until(const std::function<bool()>& is_ready, const Log& log);

  const Toolchain& toolchain_;
  /// By source.
  std::map<std::string, Entry> entries_;
  std::vector<std::thread> threads_;

  /// It guards the members below, and each entry until that is finished.
  std::mutex mutex_;
  std::condition_variable finished_one_;
  std::deque<std::pair<const std::string, Entry>*> waiting_;
  int64_t finished_ = 0;
  int working_threads_ = 0;
};

}  // namespace ingot::cuda
