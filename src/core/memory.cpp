#include "core/memory.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/control_groups.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

namespace fs = std::filesystem;

constexpr double unlimited = std::numeric_limits<double>::infinity();

// A file that is absent, or that says "max", sets no limit.
double read_limit_file(const fs::path& file) {
  double bytes = 0;
  return std::ifstream(file) >> bytes ? bytes : unlimited;
}

double get_address_space_limit() {
  rlimit limit = {};
  const bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return is_limited ? static_cast<double>(limit.rlim_cur) : unlimited;
}

}  // namespace

double read_cgroup_memory_limit(const fs::path& root) {
  double min_limit = unlimited;
  for (const fs::path& directory : list_control_group_directories("memory", root))
    min_limit = std::min({min_limit, read_limit_file(directory / "memory.max"),
                          read_limit_file(directory / "memory.limit_in_bytes")});
  return min_limit;
}

AvailableMemory get_available_memory() {
  const auto page_bytes = static_cast<double>(sysconf(_SC_PAGESIZE));
  // In pages. They stay zero on a system without this file.
  double mapped_pages = 0;
  double resident_pages = 0;
  double file_backed_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> file_backed_pages;
  const double used_bytes = (resident_pages - file_backed_pages) * page_bytes;

  AvailableMemory available = std::ranges::min(
      std::array<AvailableMemory, 3>{
          {{sysconf(_SC_PHYS_PAGES) * page_bytes - used_bytes, "this machine"},
           {read_cgroup_memory_limit() - used_bytes, "this container's memory limit"},
           {get_address_space_limit() - mapped_pages * page_bytes, "the limit set by ulimit -v"}}},
      {}, &AvailableMemory::bytes);
  available.bytes = std::max(available.bytes, 0.0);
  return available;
}

std::string format_bytes(double bytes) {
  if (bytes >= 1e12) return fmt::format("{} TB", format_significant(bytes / 1e12, 2));
  return bytes >= 1e9 ? fmt::format("{} GB", format_significant(bytes / 1e9, 2))
                      : fmt::format("{:.0f} MB", bytes / 1e6);
}

void require_available_memory(double bytes, std::string_view work, std::string_view hint) {
  if (bytes < min_checked_bytes) return;
  const AvailableMemory available = get_available_memory();
  if (bytes <= available.bytes) return;
  throw InputError(fmt::format("{} would need about {} of memory, but {} leaves {}. {}", work,
                               format_bytes(bytes), available.limit_description,
                               format_bytes(available.bytes), hint));
}

}  // namespace foldwise
