// Resolves column references, assigns column roles and chooses the features.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "api/preparation/study_dataset.h"

namespace foldwise {

// The columns that these items name. An item is one column if the table has such a name, and otherwise a
// list.
[[nodiscard]] std::vector<std::size_t> resolve_columns(const Table& table,
                                                       std::span<const std::string> items);

// A schema with its features, time and series filled in. Identifiers are left out, and named in a finding.
[[nodiscard]] Schema choose_features(const Table& table, const Options& options, Diagnostics& diagnostics,
                                     FeatureMode features);

// The names of the columns that the features come from, each once.
[[nodiscard]] std::vector<std::string> get_source_columns(const Schema& schema);

// Removes the features whose column has no value in `rows`, and names them in a note.
void remove_empty_features(const Table& table, Rows rows, Schema& schema, Diagnostics& diagnostics);

// The schema without the levels that are absent from `rows` and the date parts that are constant in them.
// Default grids, the models within budget and a forest's feature sampling depend on the schema, so it must
// not depend on test rows.
[[nodiscard]] Schema restrict_schema_to_rows(const Dataset& data, Rows rows);

// Finds a table's columns by their exact name. Table::find would take a name such as "3" for a
// position, which in another table is another column, and searches all the columns each time.
class ColumnsByName {
 public:
  explicit ColumnsByName(const Table& table);
  // Null if there is none.
  [[nodiscard]] const Column* find(const std::string& name) const;

 private:
  std::unordered_map<std::string, const Column*> columns_;
};

// Throws InputError, naming them all, if the table lacks any of the schema's features, time or series.
void require_columns(const Schema& schema, const Table& table);

// The name of the column that an option refers to, perhaps by position. Empty for an empty option.
[[nodiscard]] std::string resolve_column_name(const Table& table, const std::string& reference);

// Throws InputError at the first of `rows` that is empty in `column`, which gives each row its `role`.
void require_non_missing(const Table& table, const Column& column, Rows rows, std::string_view role);

// The column of --time; or else, for `flag`, the table's only column of dates.
[[nodiscard]] const Column& resolve_time_column(const Table& table, const Options& options,
                                                std::string_view flag);

// Compares the time of each of `rows` with `text`, the value of `flag`: a date or a number, whichever `times`
// holds. A date without a UTC offset is in the column's own time zone. A missing time is neither before nor
// after.
[[nodiscard]] std::vector<std::partial_ordering> compare_with_cutoff(const Column& times, Rows rows,
                                                                     std::string_view text,
                                                                     std::string_view flag);

}  // namespace foldwise
