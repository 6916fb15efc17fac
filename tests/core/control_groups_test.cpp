#include "core/control_groups.h"

#include <gtest/gtest.h>

#include <map>

#include "support/files.h"

namespace foldwise::testing {
namespace {

// `group_files` are relative to /sys/fs/cgroup.
std::optional<std::size_t> read_quota_from(std::string_view memberships,
                                           const std::map<std::string, std::string>& group_files) {
  const TemporaryDirectory root;
  const auto write_file = [&](const std::string& name, std::string_view contents) {
    std::filesystem::create_directories(std::filesystem::path(root.get_path(name)).parent_path());
    root.write_file(name, contents);
  };
  write_file("proc/self/cgroup", memberships);
  for (const auto& [name, contents] : group_files) write_file("sys/fs/cgroup/" + name, contents);
  return read_cpu_quota(root.get_path(""));
}

TEST(CpuQuota, IsRoundedUpToWholeCores) {
  EXPECT_EQ(read_quota_from("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(read_quota_from("0::/\n", {{"cpu.max", "125000 50000\n"}}), 3);
  EXPECT_EQ(read_quota_from("0::/\n", {{"cpu.max", "10000 100000\n"}}), 1);
}

TEST(CpuQuota, IsTheLowestOfTheGroupAndItsAncestors) {
  EXPECT_EQ(read_quota_from("0::/pod/cri:app\n", {{"cpu.max", "800000 100000\n"},
                                                  {"pod/cpu.max", "max 100000\n"},
                                                  {"pod/cri:app/cpu.max", "400000 100000\n"},
                                                  {"other/cpu.max", "100000 100000\n"}}),
            4);
  EXPECT_EQ(read_quota_from("0::/pod/app\n",
                            {{"pod/cpu.max", "300000 100000\n"}, {"pod/app/cpu.max", "500000 100000\n"}}),
            3);
}

TEST(CpuQuota, IsReadFromVersion1) {
  // Inside a container the group is mounted at the top, under a name that only the host has.
  EXPECT_EQ(read_quota_from("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n",
                            {{"cpu/cpu.cfs_quota_us", "150000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(read_quota_from("", {}), std::nullopt);
  EXPECT_EQ(read_quota_from("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(
      read_quota_from("4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
      std::nullopt);
}

}  // namespace
}  // namespace foldwise::testing
