// Detects temporal autocorrelation of residuals.
//
// With autocorrelation, shuffled folds leak the target from rows adjacent in time. The statistic is the lag-1
// autocorrelation of the diagnostic model's residuals, averaged over the rows of each time, both within each
// series and across them. Its significance is the sum of the lagged products over the root of their sum of
// squares, which heavy tails and rare classes do not inflate.
#pragma once

#include <optional>

#include "diagnostics/levels.h"

namespace foldwise {

struct ResidualAutocorrelation {
  Evidence evidence = Evidence::none;
  // Between the errors of two rows at consecutive times.
  double correlation = 0;
};

// Each row's time, and its series if there are several.
struct TimeStructure {
  ColumnView times;
  std::optional<ColumnView> series;
  // Columns whose per-level mean error is an ordinary feature effect, and is subtracted first.
  std::vector<ColumnView> fixed_effects;

  [[nodiscard]] std::vector<Row> select_rows_with_time(Rows pool) const;
  // One label for all if there is one series.
  [[nodiscard]] Labels get_series_labels(Rows rows) const;
};

[[nodiscard]] ResidualAutocorrelation measure_autocorrelation(const TimeStructure& time_structure, Rows pool,
                                                              const DiagnosticModel& diagnostic_model);

// A column identifies series if its levels almost never have two rows at one time. Returns the number of such
// pairs expected by chance, which is largest for the coarsest such column; or zero for any other column.
[[nodiscard]] double score_series_column(const LevelSample& sample, const ColumnView& times);

}  // namespace foldwise
