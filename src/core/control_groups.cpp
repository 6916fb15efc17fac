#include "core/control_groups.h"

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "core/rows.h"
#include "core/string_format.h"

namespace foldwise {

namespace fs = std::filesystem;

std::vector<fs::path> list_control_group_directories(std::string_view controller, const fs::path& root) {
  std::vector<fs::path> directories;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "number:controllers:group". Version 2 lists no controllers, and a group's name may hold
  // colons.
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = split_string(line, ':');
    if (fields.size() < 3) continue;
    const bool is_version_2 = fields[1].empty();
    if (!is_version_2 && !std::ranges::contains(split_string(fields[1], ','), controller)) continue;
    // Controllers that share a hierarchy each have a link to it, under their own name.
    fs::path directory = root / "sys/fs/cgroup" / (is_version_2 ? "" : controller);
    directories.push_back(directory);
    const fs::path group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const fs::path& part : group.relative_path()) directories.push_back(directory /= part);
  }
  return directories;
}

std::optional<std::size_t> read_cpu_quota(const fs::path& root) {
  std::optional<std::size_t> core_count;
  for (const fs::path& directory : list_control_group_directories("cpu", root)) {
    // In microseconds. Without a quota, version 2 has "max" and version 1 has -1.
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(directory / "cpu.max") >> quota >> period)) {
      std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
      std::ifstream(directory / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const std::size_t group_core_count = divide_round_up(quota, period);
    core_count = std::min(core_count.value_or(group_core_count), group_core_count);
  }
  return core_count;
}

}  // namespace foldwise
