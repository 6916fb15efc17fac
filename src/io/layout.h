// The start offset and format of a delimited table, inferred from its first rows.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "foldwise/table.h"
#include "io/date_parser.h"
#include "io/file_preview.h"
#include "io/parse_column.h"

namespace foldwise {

struct FileLayout {
  char separator = ',';
  // The decimal mark, if the user named it or the first rows show it.
  std::optional<char> decimal;
  bool has_header = false;
  // One for each column; empty where it has no name.
  std::vector<std::string> names;
  // A row with fewer fields is ragged. Less than the number of columns when the header ends in empty fields.
  std::size_t min_field_count = 0;
  // Inferred from the preview rows; later rows may contradict it.
  std::vector<ColumnKind> likely_kinds;
  DateOrder likely_date_order = DateOrder::day_first;
  // Rows of titles and comments above the table, not counting blank ones.
  std::size_t title_row_count = 0;
  // Units, descriptions or a survey's further header rows.
  std::vector<PreviewRow> subheaders;
  // Whether the header was assumed, and could as well be data.
  bool has_uncertain_header = false;
  // Whether the file proves another decimal mark than training had. It is then `decimal`.
  bool has_changed_decimal = false;
  // Whether leading and trailing empty columns are kept, as for a few new rows without a header.
  bool keeps_margins = false;
  // One for each column.
  std::vector<ColumnDeclaration> declarations;
  std::vector<ValueStorage> storages;
  std::vector<bool> likely_has_utc_offsets;
  std::vector<bool> likely_has_only_digits;
  // The first record of data: its offset in the text, and its line from 1.
  std::size_t start_offset = 0;
  std::size_t start_line = 1;

  // The file's `parse_context`, completed for one column.
  [[nodiscard]] ParseContext make_column_context(ParseContext parse_context, std::size_t column) const;
};

// A header field as a column's name.
[[nodiscard]] std::string normalize_name(std::string_view field);

// `is_sheet` says that the text stands for a workbook's sheet. Throws InputError if there is no table, or one
// that is too wide.
[[nodiscard]] FileLayout find_layout(std::string_view text, const std::string& name,
                                     const ReadOptions& options, bool is_sheet);

// Throws InputError for a file that has a header and no rows.
[[noreturn]] void reject_empty_table(const std::string& name);

}  // namespace foldwise
