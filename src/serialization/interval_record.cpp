#include "serialization/interval_record.h"

#include <cmath>

namespace foldwise {

Record store_interval_calibration(const IntervalCalibration& calibration) {
  Record record = calibration.predictor.to_record();
  if (!std::isnan(calibration.forecast_origin))
    record.set("forecast", std::vector{calibration.forecast_origin, calibration.max_lead_time});
  return record;
}

IntervalCalibration load_interval_calibration(const Record& record, const Schema& schema) {
  ConformalPredictor predictor = ConformalPredictor::load(record, schema);
  if (!record.has_field("forecast")) return {std::move(predictor)};
  const std::vector<double>& times = get_finite_numbers(record, "forecast");
  Record::require_valid_field(times.size() == 2 && !schema.time.empty(), "forecast");
  return {std::move(predictor), times[0], times[1]};
}

}  // namespace foldwise
