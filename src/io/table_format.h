// The training format of each column that a model reads. The reader uses it to resolve ambiguous fields in
// new rows, and conform_table then converts or rejects what still differs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/rows.h"
#include "foldwise/table.h"

namespace foldwise {

struct ColumnFormat {
  std::string name;
  // Absent for a column that only reserves its name: "Age" must not stand in for "age".
  std::optional<ColumnKind> kind;
  bool is_unnamed = false;
  bool is_index = false;
  // Its time_zone is never unnamed_time_zone: see infer_time_zone.
  ParseFormat parse;
  // "dmy", "mdy", "ymd" or empty.
  std::string date_order;

  // For numbers: the 5% quantile and the maximum of the non-zero magnitudes, in a sample of the rows. They
  // tell 0.5 from 50%, and 2.5 from 2500. Zero if unknown.
  double low_magnitude = 0;
  double max_magnitude = 0;
  // For timestamps that named no zone: the lowest and the highest UTC offset, in seconds. Otherwise empty.
  std::vector<std::int32_t> offset_range;

  // Levels of a categorical feature, a series or a target's classes.
  std::vector<std::string> levels;
  // Whether the levels were formatted from numbers or dates, so that any representation of the value matches.
  bool has_value_levels = false;
  // The estimated probability that a new value has an unseen level. At 1, no column is rejected for those.
  double unseen_probability = 1;

  // The number, or the level's index, that every training row had. NaN if the rows differed.
  double constant = missing;
};

struct TableFormat {
  std::vector<ColumnFormat> columns;
  // The training table's column count, unused columns included.
  std::size_t column_count = 0;
  // Derived from the schema of a model of format 1, which stores no units and takes calendar parts in UTC.
  bool is_legacy = false;
};

// The format of `column` over `rows`, without levels.
[[nodiscard]] ColumnFormat describe_column(const Column& column, Rows rows);

// For each of `format`'s columns, its index among `columns`. An exact name matches first; then a name that
// differs only in letter case, or a data frame's time index, if no other column competes for it.
[[nodiscard]] std::vector<std::optional<std::size_t>> match_columns(const TableFormat& format,
                                                                    std::span<const Column> columns);

}  // namespace foldwise
