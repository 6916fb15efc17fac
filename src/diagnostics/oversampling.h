// Detects rows that were interpolated from others before the table was split, as by SMOTE and ADASYN.
//
// Such a row lies on the line segment between two rows of its class, which survives scaling, shuffling and
// moderate rounding. Rows of coarse, collinear or low-dimensional features also lie on segments by chance. So
// each tested row has a control, the same row moved slightly, and the rows must match far more often.
#pragma once

#include <optional>

#include "diagnostics/diagnostic_model.h"
#include "diagnostics/finding.h"

namespace foldwise {

// A serious `oversampling` finding, from a sample of each class, or of all rows for a regression.
[[nodiscard]] std::optional<Finding> check_oversampling(const Dataset& data, const FitContext& context);

}  // namespace foldwise
