// A preview of the first rows of delimited text, and separator detection.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace foldwise {

struct PreviewRow {
  // Trimmed. A row that is too wide keeps max_table_columns + 1 fields.
  std::vector<std::string> fields;
  std::size_t offset = 0;
  std::size_t line = 1;
  // Where the next row starts.
  std::size_t end_offset = 0;
  std::size_t end_line = 1;
  // For each field, whether a blank precedes it, which in a sheet's text marks a text cell.
  std::vector<bool> has_leading_space;

  [[nodiscard]] std::string_view get_field(std::size_t column) const {
    return column < fields.size() ? std::string_view(fields[column]) : std::string_view();
  }
  [[nodiscard]] std::size_t count_filled_fields() const {
    return fields.size() - std::ranges::count(fields, "");
  }
};

using PreviewRows = std::span<const PreviewRow>;

struct FilePreview {
  char separator = ',';
  // None is blank.
  std::vector<PreviewRow> rows;
  // The most frequent field count, and the number of rows that have it.
  std::size_t width = 1;
  std::size_t modal_row_count = 0;
};

// Without a `separator`, takes the one that gives the most rows the same number of fields.
[[nodiscard]] FilePreview read_preview(std::string_view text, std::optional<char> separator);

}  // namespace foldwise
