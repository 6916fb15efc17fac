// Applies a model's InputRequirements: a saved model keeps only the columns that it reads, and rejects times
// that its history does not support.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "api/preparation/study_dataset.h"
#include "serialization/fitted_model.h"

namespace foldwise {

// Whether it reads Inputs::times and Inputs::series. The learner of a loaded ensemble cannot tell.
[[nodiscard]] bool reads_time(const FittedModel& fitted_model);

// `data` without the columns that `model` does not read. Rows keep their indices.
[[nodiscard]] Dataset select_used_columns(const Model& model, const Dataset& data);

// Removes those columns from `fitted_model`, and returns `dataset` without them.
[[nodiscard]] StudyDataset remove_unused_columns(FittedModel& fitted_model, StudyDataset dataset);

// `times` has one for each row of `table`. Throws InputError for one beyond ForecastRange::supported_end, and
// adds a note if any is beyond ForecastRange::validated_end.
void check_forecast_range(const FittedModel& fitted_model, const Table& table, std::span<const double> times,
                          std::vector<std::string>& notes);

}  // namespace foldwise
