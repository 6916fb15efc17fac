// Treats a column of any type as categorical levels, and measures the intraclass correlation within them.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/diagnostic_model.h"
#include "foldwise/table.h"

namespace foldwise {

// Any of a table's columns, feature or not, read by a dataset's rows. Text is read as its code.
struct ColumnView {
  const Column* column = nullptr;
  Rows table_rows;

  // NaN if missing.
  double operator[](Row row) const {
    if (column->kind != ColumnKind::category) return column->numbers[table_rows[row]];
    const std::int32_t code = column->codes[table_rows[row]];
    return code == missing_code ? missing : code;
  }
};

// Equal values share a label. Labels ascend with the values, and missing values come last.
[[nodiscard]] Labels label_by_value(std::vector<double> values);

[[nodiscard]] std::vector<double> count_rows_per_label(const Labels& labels);

// How many pairs of rows share a label.
[[nodiscard]] double count_same_label_pairs(const Labels& labels);

// The rows of `pool` that have the same value as one of `seeds`.
[[nodiscard]] std::vector<Row> find_matching_rows(Rows seeds, Rows pool, const ColumnView& column);

// A sample of rows with no singleton levels.
struct LevelSample {
  // Ascending.
  std::vector<Row> rows;
  Labels levels;
  // The fraction of all rows whose level has another row.
  double non_singleton_fraction = 0;
};

// `random_sample` is drawn from `pool`. If levels are too small to repeat in it, whole levels are sampled.
[[nodiscard]] LevelSample sample_levels(const ColumnView& column, Rows pool, Rows random_sample,
                                        const FitContext& context);

struct IntraclassStatistics {
  // The intraclass correlation (ICC): the fraction of the variance that lies between levels.
  double correlation = 0;
  // The z-score of the within-level products of values, against random signs.
  double significance = 0;
  // The correlation of each level's effect with the next level's: high for a quantity, low for a code.
  double smoothness = 0;
};

// `values` have mean zero, and every level has at least two rows.
[[nodiscard]] IntraclassStatistics compute_icc(std::span<const double> values, const Labels& levels);

}  // namespace foldwise
