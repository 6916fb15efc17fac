// The vector kernel behind the default loss of a regression, which a fast sweep evaluates for every
// candidate.
#pragma once

#include "metrics/metric_statistic.h"

namespace foldwise {

struct SquaredErrorSums {
  double weight = 0;
  double weighted_squares = 0;
};

[[nodiscard]] SquaredErrorSums sum_squared_errors(const LabeledPredictions& rows);

}  // namespace foldwise
