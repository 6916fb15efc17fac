// The selected model's held-out errors in the target's own terms, whatever the metric.
#pragma once

#include "api/selection/selected_model.h"

namespace foldwise {

// All are weighted.
struct ErrorSummary {
  // For classes.
  double accuracy = missing;
  // For a regression: quantiles of the absolute error.
  double median_error = missing;
  double error_90th_percentile = missing;
  // The median of the absolute error over the target. NaN unless the target is always positive.
  double median_relative_error = missing;
};

[[nodiscard]] ErrorSummary summarize_errors(const CrossValidationProblem& problem,
                                            const OutOfFoldPredictions& predictions);

// For two classes.
[[nodiscard]] DecisionMetrics summarize_decisions(const Dataset& data,
                                                  const OutOfFoldPredictions& predictions);

}  // namespace foldwise
