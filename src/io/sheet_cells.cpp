#include "io/sheet_cells.h"

#include <algorithm>

#include "io/limits.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

// Margins and spacers are written as a CSV export has them, so that columns keep their numbers. Empty rows or
// columns that far outnumber the filled ones come from a distant cell, and are left out.
bool should_keep_gaps(std::size_t filled_count, std::size_t last_number) {
  constexpr std::size_t max_margin = 16;
  return last_number <= 2 * filled_count + max_margin;
}

// Grows `values` geometrically, as appending would, but only after the memory check.
template <class Values>
void reserve_additional(Values& values, std::size_t count, const std::string& file_name) {
  if (values.size() + count <= values.capacity()) return;
  const std::size_t capacity = std::max(values.size() + count, 2 * values.capacity());
  check_read_memory(file_name, static_cast<double>(capacity) * sizeof(typename Values::value_type));
  values.reserve(capacity);
}

}  // namespace

void SheetCells::add_cell(CellPosition position, CellType type, std::string_view text) {
  if (text.empty()) return;
  check_decompressed_size(file_name_, texts_.size() + text.size());
  reserve_additional(texts_, text.size(), file_name_);
  reserve_additional(cells_, 1, file_name_);
  if (rows_.empty() || rows_.back().number != position.row)
    rows_.push_back({.number = position.row, .first_cell = cells_.size()});
  ++rows_.back().cell_count;
  cells_.push_back({.offset = texts_.size(),
                    .size = static_cast<std::uint32_t>(text.size()),
                    .column = static_cast<std::uint16_t>(position.column),
                    .type = type});
  texts_ += text;
}

void SheetCells::update_extents(const FilledRow& row, bool is_in_table,
                                std::span<const std::uint32_t> columns, std::span<CellExtent> extents) const {
  std::span<const Cell> remaining = std::span(cells_).subspan(row.first_cell, row.cell_count);
  CellExtent latest;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    const CellPosition position{.row = row.number, .column = columns[index]};
    if (!remaining.empty() && remaining.front().column == position.column) {
      const auto range = merged_ranges_.find(position);
      latest = {.cell = &remaining.front(), .last = range == merged_ranges_.end() ? position : range->second};
      extents[index] = latest;
      remaining = remaining.subspan(1);
    } else if (is_in_table && position.column <= latest.last.column) {
      extents[index] = latest;
    } else if (extents[index].last.row < position.row) {
      extents[index] = {};
    }
  }
}

void SheetCells::append_cell(const Cell& cell, std::string& csv) const {
  std::string_view text = std::string_view(texts_).substr(cell.offset, cell.size);
  check_decompressed_size(file_name_, csv.size() + text.size());
  reserve_additional(csv, text.size() + 4, file_name_);
  csv += cell.type == CellType::text ? " \"" : "\"";
  if (cell.type == CellType::number) {
    // With a fourth decimal, 1.234 cannot be read as 1234.
    const std::size_t digit_end = text.size() - (text.ends_with('%') ? 1 : 0);
    csv += text.substr(0, digit_end);
    if (digit_end >= 4 && text[digit_end - 4] == '.' && parse_formatted_number(text, ',')) csv += '0';
    csv += text.substr(digit_end);
  } else {
    for (; !text.empty(); text.remove_prefix(1)) {
      if (text.starts_with("\r\n")) continue;
      if (text.front() == '"') csv += '"';
      csv += text.front() == '\n' || text.front() == '\r' ? ' ' : text.front();
    }
  }
  csv += '"';
}

SheetText SheetCells::format_csv() const {
  if (rows_.empty()) return {};
  std::vector<bool> is_filled(std::ranges::max(cells_, {}, &Cell::column).column + 1UZ);
  for (const Cell& cell : cells_) is_filled[cell.column] = true;
  std::vector<std::uint32_t> columns;
  for (std::uint32_t column = 1; column < is_filled.size(); ++column) {
    if (is_filled[column]) columns.push_back(column);
  }
  const bool keeps_empty_columns = should_keep_gaps(columns.size(), columns.back());
  const bool keeps_empty_rows = should_keep_gaps(rows_.size(), rows_.back().number);
  const std::size_t width = keeps_empty_columns ? columns.back() : columns.size();
  check_decompressed_size(file_name_, rows_.size() * width * sizeof(double));
  check_read_memory(file_name_, static_cast<double>(rows_.size() * width * sizeof(double)));

  const std::size_t max_cell_count = std::ranges::max(rows_, {}, &FilledRow::cell_count).cell_count;
  const std::string empty_line = std::string(keeps_empty_rows ? width - 1 : 0, ',') + '\n';
  SheetText sheet;
  std::vector<CellExtent> extents(columns.size());
  std::size_t line = 1;
  bool has_table_started = false;
  for (const FilledRow& row : rows_) {
    for (; line < row.number; ++line) sheet.text += empty_line;
    // Titles and bands of headings lie above the first row that is mostly filled. A note is alone in its row.
    has_table_started |= 2 * row.cell_count > max_cell_count;
    const auto covers_row = [&](const CellExtent& extent) { return extent.last.row >= row.number; };
    const bool has_several_values = row.cell_count > 1 || std::ranges::any_of(extents, covers_row);
    update_extents(row, has_table_started && has_several_values, columns, extents);
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const std::size_t previous_column = index == 0 ? 1 : columns[index - 1];
      sheet.text.append(keeps_empty_columns ? columns[index] - previous_column : std::min(index, 1UZ), ',');
      if (extents[index].cell != nullptr) append_cell(*extents[index].cell, sheet.text);
    }
    sheet.text += '\n';
    ++line;
    if (row.cell_count > 1) ++sheet.multi_cell_row_count;
  }
  return sheet;
}

}  // namespace foldwise
