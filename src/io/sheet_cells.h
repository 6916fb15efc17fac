// The filled cells and merged ranges of a sheet, and the comma-separated text that they stand for.
// Memory follows the filled cells: neither a distant cell nor a large merged range adds rows or columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace foldwise {

// Both count from 1.
struct CellPosition {
  std::uint32_t row = 0;
  std::uint32_t column = 0;

  friend auto operator<=>(const CellPosition&, const CellPosition&) = default;
};

// `other` is a boolean, an error or an ISO date.
enum class CellType : std::uint8_t { text, number, other };

struct SheetText {
  std::string text;
  std::size_t multi_cell_row_count = 0;
};

class SheetCells {
 public:
  // `file_name` is the workbook's name in messages.
  explicit SheetCells(std::string file_name) : file_name_(std::move(file_name)) {}

  // Cells arrive in row-major order. An empty `text` is no cell.
  void add_cell(CellPosition position, CellType type, std::string_view text);
  void add_merged_range(CellPosition first, CellPosition last) { merged_ranges_.try_emplace(first, last); }

  // Row n is line n. Every cell is quoted, and a text cell has a blank before its opening quote.
  // Every cell of a merged range holds the range's value, except in rows and columns that have no cell of
  // their own, and except that a title or a note does not spread along its row.
  [[nodiscard]] SheetText format_csv() const;

 private:
  struct Cell {
    // Into `texts_`.
    std::size_t offset = 0;
    std::uint32_t size = 0;
    std::uint16_t column = 0;
    CellType type = CellType::text;
  };
  struct FilledRow {
    std::uint32_t number = 0;
    std::uint32_t cell_count = 0;
    // Into `cells_`.
    std::size_t first_cell = 0;
  };
  // A cell, and the last position that it covers.
  struct CellExtent {
    const Cell* cell = nullptr;
    CellPosition last;
  };

  // Moves `extents`, which has one element for each of `columns`, on to `row`.
  void update_extents(const FilledRow& row, bool is_in_table, std::span<const std::uint32_t> columns,
                      std::span<CellExtent> extents) const;
  void append_cell(const Cell& cell, std::string& csv) const;

  std::string file_name_;
  std::string texts_;
  std::vector<Cell> cells_;
  std::vector<FilledRow> rows_;
  // From the first position of each range to its last.
  std::map<CellPosition, CellPosition> merged_ranges_;
};

}  // namespace foldwise
