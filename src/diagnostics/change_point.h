// Change-point detection for concept drift and feature drift.
//
// While the relation of target to features is stable, the diagnostic model's residuals, and their products
// with each feature, have mean zero in every period. Rows are sorted by time and averaged in blocks, and each
// such series is tested for a mean shift by Student's t at every boundary, corrected for autocorrelation and
// for multiple testing. The features themselves are tested in the same way.
#pragma once

#include <optional>

#include "diagnostics/autocorrelation.h"

namespace foldwise {

struct ChangePoint {
  // The first time after the change.
  double time = 0;
  // The feature whose distribution changed. Empty for concept drift.
  std::string feature;
  // The diagnostic model's RMSE on the latest rows when trained only after the change, divided by its RMSE
  // when trained on all earlier rows. NaN if there are too few rows.
  double error_ratio = missing;
  bool is_recent_window_better = false;
};

[[nodiscard]] std::optional<ChangePoint> find_change_point(const TimeStructure& time_structure, Rows pool,
                                                           const DiagnosticModel& diagnostic_model);

}  // namespace foldwise
