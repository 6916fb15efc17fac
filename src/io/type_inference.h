// Decides whether a column of text holds numbers, dates or categories.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "foldwise/table.h"
#include "io/dictionary.h"
#include "io/parse_column.h"

namespace foldwise {

// Throws InputError for a decimal mark or a date order that does not exist.
[[nodiscard]] ParseContext make_parse_context(const ReadOptions& options);

// Fills `column`, whose name is set, from `encoded`, following `parse_context.declaration`. A column that is
// mostly numbers or dates but has mismatches becomes categorical, with a type_error that gives the source
// location in `table`. Returns a note on the format for the user.
std::string infer_column_type(DictionaryColumn encoded, const ParseContext& parse_context, const Table& table,
                              Column& column);

// The error message for the value at `row`: its source location, its text, `cause` and `hint`.
[[nodiscard]] std::string format_value_error(const Table& table, const Column& column, std::size_t row,
                                             std::string_view cause, std::string_view hint);

// Columns without a name are called by their position, and later columns of one name get a number: "age (2)".
void make_names_unique(std::span<Column> columns);

}  // namespace foldwise
