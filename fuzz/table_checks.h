// What the fuzzers of tables share: any file gives either a well-formed table or an InputError.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <set>

#include "core/rows.h"
#include "foldwise/error.h"
#include "foldwise/table.h"
#include "io/conform.h"

namespace foldwise {

inline ReadOptions select_read_options(std::uint8_t choice) {
  const std::array<ReadOptions, 18> choices = {{{},
                                                {.encoding = "UTF-16"},
                                                {.encoding = "windows-1252"},
                                                {.sheet = "2"},
                                                {.separator = ' '},
                                                {.separator = ';', .decimal = '.'},
                                                {.separator = '\t'},
                                                {.decimal = ','},
                                                {.header = true},
                                                {.header = false},
                                                {.date_order = "ymd"},
                                                {.missing = {"-1", "x"}},
                                                {.roles = {{"1", Role::target}}},
                                                {.roles = {{"1", Role::classifier_target}}},
                                                {.roles = {{"1", Role::label}}},
                                                {.roles = {{"1", Role::text}}},
                                                {.roles = {{"1", Role::value}}},
                                                {.keeps_empty_records = true}}};
  return choices[choice < choices.size() ? choice : 0];
}

inline void abort_unless(bool condition) {
  if (!condition) std::abort();
}

inline void check_column(const Column& column, std::size_t row_count) {
  abort_unless(column.size() == row_count && !column.name.empty());
  abort_unless(column.type_error.empty() || column.kind == ColumnKind::category);
  abort_unless(std::set(std::from_range, column.levels).size() == column.levels.size());
  for (std::size_t row = 0; row < row_count; ++row) {
    abort_unless(column.format_field(row).empty() == column.is_missing(row));
    abort_unless(column.kind == ColumnKind::category || !std::isinf(column.numbers[row]));
  }
}

inline void check_table(const Table& table) {
  abort_unless(table.get_row_count() > 0 && table.lines.size() == table.get_row_count() &&
               !table.read_summary.empty());
  abort_unless(std::ranges::adjacent_find(table.lines, std::greater_equal()) == table.lines.end());
  std::set<std::string> names;
  for (const Column& column : table.columns) {
    abort_unless(names.insert(column.name).second);
    check_column(column, table.get_row_count());
  }
}

// Reads `contents` as new rows for a model that was trained on `training`.
inline void check_conforming(std::string_view contents, const Table& training) {
  TableFormat format{.column_count = training.columns.size()};
  std::vector<std::string> names;
  for (const Column& column : training.columns) {
    format.columns.push_back(describe_column(column, make_indices(training.get_row_count())));
    format.columns.back().levels = column.levels;
    names.push_back(column.name);
  }
  std::vector<std::string> notes;
  const Table table =
      parse_table(contents, "new", {.training_format = std::make_shared<TableFormat>(format)});
  for (const Column& column : conform_table(table, format, names, UnseenColumns::report, notes).columns)
    abort_unless(column.size() == table.get_row_count());
}

// `option_choice` selects the ReadOptions.
inline void check_reading(std::string_view contents, std::uint8_t option_choice) {
  try {
    // What follows a form feed is a second file. Without one, the first is read again.
    const std::size_t boundary = contents.starts_with("PK") ? contents.npos : contents.find('\f');
    const Table table = parse_table(contents.substr(0, boundary), "fuzz", select_read_options(option_choice));
    check_table(table);
    check_conforming(contents.substr(boundary + 1), table);
  } catch (const InputError& error) {
    abort_unless(*error.what() != '\0');
  }
}

}  // namespace foldwise
