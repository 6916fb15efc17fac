#include "io/limits.h"

#include <fmt/core.h>

#include "core/memory.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

constexpr std::string_view memory_hint = "Use fewer of its rows or columns.";

}  // namespace

void check_table_size(const std::string& name, std::size_t row_count, std::size_t column_count) {
  if (row_count <= max_table_rows && column_count <= max_table_columns) return;
  throw InputError(fmt::format("{} has more than the limit of {}. Use a part of it.", name,
                               row_count > max_table_rows ? format_count(max_table_rows, "row")
                                                          : format_count(max_table_columns, "column")));
}

void check_decompressed_size(const std::string& name, std::size_t bytes, std::size_t max_bytes) {
  if (bytes <= max_bytes) return;
  throw InputError(
      fmt::format("{} decompresses to more than the limit of {}. Save its table as a plain CSV file.", name,
                  format_count(max_bytes, "byte")));
}

void check_read_memory(const std::string& name, double bytes) {
  require_available_memory(bytes, "reading " + name, memory_hint);
}

void reject_oversized_file(const std::string& name) {
  throw InputError(fmt::format("reading {} would need more memory than {} leaves. {}", name,
                               get_available_memory().limit_description, memory_hint));
}

std::string format_long_field_error() {
  return fmt::format("a cell is longer than the limit of {}. Shorten it, or look for a stray quote.",
                     format_count(max_field_bytes, "byte"));
}

}  // namespace foldwise
