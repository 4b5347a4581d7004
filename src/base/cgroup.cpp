#include "base/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

namespace ingot {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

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

}  // namespace

double cores_in_quota(const std::string& root) {
  double cores = unlimited;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "number:controllers:path", with no controllers in version 2.
    const size_t begin = line.find(':') + 1;
    const size_t end = line.find(':', begin);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(begin, end - begin);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    const std::string mount = root + "/sys/fs/cgroup/" + controllers;
    std::string path = line.substr(end + 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      cores = std::min(cores, quota_of_cgroup(mount + path));
    }
  }
  return cores;
}

}  // namespace ingot
