// The memory that this process can still allocate.
#pragma once

#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

namespace foldwise {

struct AvailableMemory {
  double bytes = std::numeric_limits<double>::infinity();
  // The tightest limit, as the subject of a sentence: "this machine".
  std::string_view limit_description;
};

// The tightest of physical memory, the control group's limit and the process's own limits, less what the
// process holds already. Other programs' use is not counted, as it may end at any time.
[[nodiscard]] AvailableMemory get_available_memory();

// The lowest limit on the process's control group and those above it, in either version of the interface, or
// infinity. `root` is the top of the file system.
[[nodiscard]] double read_cgroup_memory_limit(const std::filesystem::path& root = "/");

// "512 MB", "3.2 GB".
[[nodiscard]] std::string format_bytes(double bytes);

// Rejects work that cannot fit in memory, before it allocates.
//
// Smaller requests are not checked: a check reads several files, which would slow a small study.
inline constexpr double min_checked_bytes = 16e6;

// Throws InputError if `bytes` exceeds get_available_memory(). `work` is the message's subject; `hint` ends
// it.
void require_available_memory(double bytes, std::string_view work, std::string_view hint);

}  // namespace foldwise
