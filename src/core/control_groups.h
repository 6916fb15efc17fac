// Limits that Linux control groups, version 1 or 2, set on this process. `root` is the top of the file
// system.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace foldwise {

// The directories of the process's group for `controller`, such as "cpu", and of every group above it.
[[nodiscard]] std::vector<std::filesystem::path> list_control_group_directories(
    std::string_view controller, const std::filesystem::path& root = "/");

// The lowest CPU quota of those groups, rounded up to whole cores.
[[nodiscard]] std::optional<std::size_t> read_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace foldwise
