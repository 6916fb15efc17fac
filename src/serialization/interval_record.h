// What a model stores for prediction intervals and sets, as a part of its record.
#pragma once

#include "conformal/conformal_predictor.h"
#include "core/record.h"

namespace foldwise {

struct IntervalCalibration {
  ConformalPredictor predictor;
  // Under a time plan: the latest training time, and the longest lead time that was cross-validated.
  double forecast_origin = missing;
  double max_lead_time = missing;
};

[[nodiscard]] Record store_interval_calibration(const IntervalCalibration& calibration);

// Throws InputError for a record that is damaged, or that contradicts `schema`.
[[nodiscard]] IntervalCalibration load_interval_calibration(const Record& record, const Schema& schema);

}  // namespace foldwise
