// Converts a new table's columns to the training table's types, units and levels, whatever the file format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/table_format.h"

namespace foldwise {

// How to handle a categorical feature that has only unseen levels.
enum class UnseenColumns { reject, report };

// `table`, in which each column that matches one of `format` has that name. Those in `used_names` also have
// training's kind, percent scale, time zone and level texts. A conversion that the user should know of
// adds a sentence to `notes`.
//
// Throws InputError, with the line and the column, for a value of another kind or unit. The caller reports
// absent columns.
[[nodiscard]] Table conform_table(Table table, const TableFormat& format,
                                  std::span<const std::string> used_names, UnseenColumns unseen_columns,
                                  std::vector<std::string>& notes);

}  // namespace foldwise
