#include "base/cgroup.hpp"

#include <cmath>
#include <map>

#include "base/scratch_folder.hpp"

namespace ingot {
namespace {

double cores_with(const std::string& memberships, std::map<std::string, std::string> files) {
  const ScratchFolder root;
  files["../../../proc/self/cgroup"] = memberships;
  for (const auto& [name, contents] : files) {
    const auto path = std::filesystem::path(root / ("sys/fs/cgroup/" + name)).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    write_text(path, contents);
  }
  return cores_in_quota(root.path());
}

TEST(Cgroup, TheTightestQuotaOnTheWayToTheRootCounts) {
  EXPECT_EQ(cores_with("0::/pods/one\n", {{"pods/one/cpu.max", "max 100000\n"},
                                          {"pods/cpu.max", "250000 100000\n"},
                                          {"cpu.max", "800000 100000\n"}}),
            2.5);
}

TEST(Cgroup, AContainerSeesItsOwnGroupAsTheRoot) {
  EXPECT_EQ(cores_with("5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", "150000\n"}, {"cpu,cpuacct/cpu.cfs_period_us", "50000\n"}}),
            3);
}

TEST(Cgroup, NoQuotaIsNoLimit) {
  EXPECT_TRUE(std::isinf(cores_with("0::/\n", {{"cpu.max", "max 100000\n"}})));
  EXPECT_TRUE(
      std::isinf(cores_with("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "1\n"}})));
  EXPECT_TRUE(std::isinf(cores_with("nonsense\n", {})));
}

}  // namespace
}  // namespace ingot
