#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

#include "base/file.hpp"
#include "base/system.hpp"
#include "base/threads.hpp"

namespace ingot {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

int cores_in_affinity_mask() {
  std::vector<cpu_set_t> mask(16);  // One set holds only 1024 cores.
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) != 0) return static_cast<int>(std::thread::hardware_concurrency());
  return CPU_COUNT_S(bytes, mask.data());
}

/// In cores. Version 2 keeps the quota and its period in one file, version 1 in two. "max" and -1 mean none.
double quota_of_cgroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : unlimited;
}

/// The tightest quota of this process's cgroups and their parents.
double cores_in_quota() {
  double cores = unlimited;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "number:controllers:path", with no controllers in version 2.
    const size_t begin = line.find(':') + 1;
    const size_t end = line.find(':', begin);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(begin, end - begin);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    const std::string root = "/sys/fs/cgroup/" + controllers;
    std::string path = line.substr(end + 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      cores = std::min(cores, quota_of_cgroup(root + path));
    }
  }
  return cores;
}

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

std::string folder_of_file(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace ingot
