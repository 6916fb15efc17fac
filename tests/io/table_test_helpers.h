// Test helpers that parse small tables and format them as text.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "foldwise/error.h"
#include "foldwise/table.h"

namespace foldwise::testing {

using Texts = std::vector<std::string>;

inline Table parse_test_table(std::string_view contents, const ReadOptions& options = {}) {
  return parse_table(contents, "t.csv", options);
}

inline Texts get_column_names(const Table& table) {
  Texts names;
  for (const Column& column : table.columns) names.push_back(column.name);
  return names;
}

inline Texts format_fields(const Column& column) {
  Texts fields;
  for (std::size_t row = 0; row < column.size(); ++row) fields.push_back(column.format_field(row));
  return fields;
}

// Every name, kind and field: "age:number[63|67] sex:text[m|]". A type error shows as the kind.
inline std::string dump_table(const Table& table) {
  std::string text;
  for (const Column& column : table.columns) {
    const char* const kind = column.kind == ColumnKind::number ? "number"
                             : column.kind == ColumnKind::date ? "date"
                                                               : "text";
    text += (text.empty() ? "" : " ") + column.name + ":" + (column.type_error.empty() ? kind : "type_error");
    for (std::size_t row = 0; row < column.size(); ++row)
      text += (row == 0 ? "[" : "|") + column.format_field(row);
    text += "]";
  }
  return text;
}

// The InputError message for `contents`, or a dump of the table if it parses.
inline std::string get_read_error(std::string_view contents, const ReadOptions& options = {}) {
  try {
    return "read as " + dump_table(parse_test_table(contents, options));
  } catch (const InputError& error) {
    return error.what();
  }
}

template <class... Parts>
auto has_substrings(const Parts&... parts) {
  return ::testing::AllOf(::testing::HasSubstr(parts)...);
}

}  // namespace foldwise::testing
