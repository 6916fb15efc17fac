// Detects forecasts that run consistently high or low.
//
// Forecasts from one origin share much of their error, so the observations are the mean errors of whole
// periods: see assign_periods. Those must have one sign in four periods of five, and pass a t-test. For all
// rows together, the level is 2.5%, and the bias must be a quarter of the mean absolute error. For single
// series, the level is 1% over all of them, and the bias must be as large as the mean absolute error of all
// rows.
#pragma once

#include <optional>

#include "api/selection/selected_model.h"

namespace foldwise {

// For a regression with times: the finding of kind "forecast_bias", about all rows or else about some series.
[[nodiscard]] std::optional<Finding> check_forecast_bias(const CrossValidationProblem& problem,
                                                         const OutOfFoldPredictions& predictions);

}  // namespace foldwise
