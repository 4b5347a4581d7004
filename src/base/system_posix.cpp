#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/cgroup.hpp"
#include "base/file.hpp"
#include "base/system.hpp"
#include "base/threads.hpp"

namespace ingot {
namespace {

int cores_in_affinity_mask() {
  std::vector<cpu_set_t> mask(16);  // One set holds only 1024 cores.
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) != 0) return static_cast<int>(std::thread::hardware_concurrency());
  return CPU_COUNT_S(bytes, mask.data());
}

class SavedHandler {
 public:
  explicit SavedHandler(int signal) : signal_(signal) { sigaction(signal_, nullptr, &action_); }
  SavedHandler(const SavedHandler&) = delete;
  SavedHandler& operator=(const SavedHandler&) = delete;
  ~SavedHandler() { sigaction(signal_, &action_, nullptr); }

 private:
  int signal_;
  struct sigaction action_ = {};
};

}  // namespace

int usable_cores() {
  return static_cast<int>(std::max(1.0, std::min<double>(cores_in_affinity_mask(), std::ceil(cores_in_quota()))));
}

int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

std::optional<std::string> user_cache_folder() {
  if (auto folder = environment("XDG_CACHE_HOME")) return folder;
  if (const auto home = environment("HOME")) return *home + "/.cache";
  return std::nullopt;
}

std::string& thread_text() {
  thread_local std::string own;
  return own;
}

void keeping_signal_handlers(const std::function<void()>& work) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const SavedHandler interrupt(SIGINT);
  const SavedHandler terminate(SIGTERM);
  work();
}

std::string folder_of_file(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace ingot
