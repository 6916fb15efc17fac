// Detects a few rows that account for most of the squared error, and so dominate scores and rankings.
#pragma once

#include <optional>

#include "diagnostics/diagnostic_model.h"

namespace foldwise {

struct Outliers {
  // The smallest set of rows with over half of the squared error, largest error first.
  std::vector<Row> rows;
  double fraction = 0;
};

// For regression. Returns nullopt if the set would exceed 1% of the rows.
[[nodiscard]] std::optional<Outliers> find_outliers(const Dataset& data,
                                                    const DiagnosticModel& diagnostic_model);

}  // namespace foldwise
