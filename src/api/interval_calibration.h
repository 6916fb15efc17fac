// Fits a study's prediction intervals or sets to the out-of-fold predictions of its selected model.
#pragma once

#include <memory>

#include "api/study_result.h"
#include "serialization/model_file.h"

namespace foldwise {

// Requires StudyResult::fitted_model. It computes the out-of-fold predictions unless `result` has them. Null
// if none of them has a finite error.
[[nodiscard]] std::shared_ptr<const IntervalCalibration> calibrate_intervals(const StudyResult& result);

}  // namespace foldwise
