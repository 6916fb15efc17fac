// Time that a table holds in several columns: a year with a month, week, quarter or day, and perhaps an hour.
//
// They are combined into one date column, whose name lists them: "year,month,day". That name is a valid
// --time, and is all that a saved model needs to derive the column again. The derived column orders the rows.
// It is not a feature; its components are.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "foldwise/options.h"
#include "foldwise/table.h"

namespace foldwise {

// The columns that `name` lists, from the year down. Empty unless they are the components of one date.
[[nodiscard]] std::vector<const Column*> find_date_components(const Table& table, std::string_view name);

// Whether the column's name marks an attribute of an entity, such as a birth year, and not the row's own
// time.
[[nodiscard]] bool is_named_like_attribute(const Column& column);

// A copy of `table` with the date column `name`. Absent if the table has that column already, or if `name`
// does not list date components. Throws InputError for an invalid value, such as month 13.
[[nodiscard]] std::optional<Table> add_derived_date(const Table& table, const std::string& name);

// The same for the components that --time lists, or else for any that the table has. The derived column is
// added to `options.columns.drop`.
[[nodiscard]] std::optional<Table> derive_time_column(const Table& table, Options& options);

}  // namespace foldwise
