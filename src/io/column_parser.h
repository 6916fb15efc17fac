// Parses the fields of delimited text into columns, before type inference on the text columns.
//
// Columns that look like plain numbers or dates are parsed during the scan. The few that contain anything
// else are rescanned as text, so a typical table is parsed once and no field's source text is lost.
#pragma once

#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "foldwise/table.h"
#include "io/bytes.h"
#include "io/dictionary.h"
#include "io/layout.h"
#include "io/parse_column.h"

namespace foldwise {

// A column that was parsed as it was scanned.
struct NumericColumn {
  ColumnKind kind = ColumnKind::number;
  NumericArray numbers;
  // Set if the dates' field order was ambiguous.
  std::optional<DateOrder> date_order;
  // Only the members that are inferred from the text are set.
  ParseFormat format;
  std::vector<std::int32_t> utc_offsets;
};

// A record whose fields are all empty.
struct EmptyRecord {
  // The number of rows before it.
  Row row = 0;
  std::uint32_t line = 0;
  // A line with neither separators nor quotes, which is a record only inside a table of one column.
  bool is_blank_line = false;
};

struct ParsedColumns {
  std::vector<std::variant<NumericColumn, DictionaryColumn>> columns;
  // The line on which each row starts.
  std::vector<std::uint32_t> lines;
  std::vector<EmptyRecord> empty_records;
  // Owns the strings that the columns' views refer to, other than those in the source text.
  std::forward_list<std::string> unescaped_fields;
};

// Throws InputError for the first row that is ragged or beyond a limit.
[[nodiscard]] ParsedColumns parse_delimited_columns(const Bytes& text, const FileLayout& layout,
                                                    const std::string& name,
                                                    const ParseContext& parse_context);

}  // namespace foldwise
