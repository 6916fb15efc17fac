#include "api/model_inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "io/dates.h"
#include "io/table_format.h"
#include "learners/meta/subset/column_subset.h"
#include "serialization/model_record.h"

namespace foldwise {
namespace {

// A time that was derived from date components is no column of the training table.
bool has_date_times(const FittedModel& fitted_model) {
  if (!fitted_model.table_format) return false;
  const std::vector<ColumnFormat>& columns = fitted_model.table_format->columns;
  const auto column = std::ranges::find(columns, fitted_model.schema.time, &ColumnFormat::name);
  return column == columns.end() || column->kind == ColumnKind::date;
}

}  // namespace

bool reads_time(const FittedModel& fitted_model) {
  return fitted_model.learner->get_info().needs_time ||
         fitted_model.model->get_input_requirements().forecast_range.has_value();
}

Dataset select_used_columns(const Model& model, const Dataset& data) {
  const std::optional<std::vector<std::string>> columns = model.get_input_requirements().columns;
  return columns ? ColumnSubset::from_names(data.schema, *columns).transform_dataset(data) : data;
}

StudyDataset remove_unused_columns(FittedModel& fitted_model, StudyDataset dataset) {
  if (!fitted_model.model->get_input_requirements().columns) return dataset;
  dataset.data = select_used_columns(*fitted_model.model, dataset.data);
  fitted_model.schema = dataset.data.schema;
  // Such a model's record names its columns, so loading it finds their new indices.
  fitted_model.model =
      load_selected_model(*fitted_model.learner, fitted_model.model->to_record(), fitted_model.schema);
  return dataset;
}

void check_forecast_range(const FittedModel& fitted_model, const Table& table, std::span<const double> times,
                          std::vector<std::string>& notes) {
  const std::optional<ForecastRange> range = fitted_model.model->get_input_requirements().forecast_range;
  if (!range) return;
  const bool has_dates = has_date_times(fitted_model);
  const auto format_time = [&](double time) { return has_dates ? format_date(time) : format_shortest(time); };
  // The ends include half a step of tolerance.
  const auto format_end = [&](double end) {
    const double lead = end - range->history_end;
    return format_time(range->history_end + (lead >= 2 ? std::floor(lead) : lead));
  };
  const auto unsupported =
      std::ranges::find_if(times, [&](double time) { return time > range->supported_end; });
  if (unsupported != times.end()) {
    throw InputError(fmt::format(
        "{}: {} is {}, which is too far ahead. The model reads the past of {}, its history ends at {}, and "
        "it "
        "forecasts up to {}. Fit it again on later rows, with a longer --horizon, or with --lags none.",
        table.format_source_location(unsupported - times.begin()), quote_text(fitted_model.schema.time),
        format_time(*unsupported), quote_text(fitted_model.schema.target), format_time(range->history_end),
        format_end(range->supported_end)));
  }
  const std::size_t count =
      std::ranges::count_if(times, [&](double time) { return time > range->validated_end; });
  if (count > 0) {
    notes.push_back(fmt::format(
        "Predicted {} after {}, which is further ahead than cross-validation measured. The model's history "
        "ends at {}.",
        format_count(count, "row"), format_end(range->validated_end), format_time(range->history_end)));
  }
}

}  // namespace foldwise
