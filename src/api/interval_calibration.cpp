#include "api/interval_calibration.h"

#include <algorithm>
#include <cmath>

#include "api/model_inputs.h"
#include "api/selection/cross_fit_folds.h"
#include "core/random.h"
#include "serialization/interval_record.h"

namespace foldwise {
namespace {

// Indices into `out_of_fold`: each row's first prediction, for a sample of the rows. At this size the
// coverage of a 90% interval has a standard error of 0.2%.
std::vector<Row> sample_distinct_rows(const CrossValidationProblem& problem,
                                      const OutOfFoldPredictions& out_of_fold) {
  constexpr std::size_t max_row_count = 20'000;
  // Leaves room to sum and scale the errors.
  constexpr double max_magnitude = 1e250;
  const Dataset& data = problem.dataset.data;
  const std::size_t output_count = data.schema.get_output_count();
  std::vector<bool> is_seen(data.get_row_count(), false);
  std::vector<Row> indices;
  for (Row index = 0; index < out_of_fold.rows.size(); ++index) {
    const Row row = out_of_fold.rows[index];
    const auto is_usable = [&](double value) { return std::abs(value - data.target[row]) < max_magnitude; };
    if (is_seen[row] ||
        !std::ranges::all_of(std::span(out_of_fold.values).subspan(index * output_count, output_count),
                             is_usable))
      continue;
    is_seen[row] = true;
    indices.push_back(index);
  }
  if (indices.size() <= max_row_count) return indices;
  return gather_elements(
      indices, Random(problem.options.seed, "intervals").sample_indices(indices.size(), max_row_count));
}

std::vector<double> compute_lead_times(const CrossValidationProblem& problem, Rows rows,
                                       std::span<const std::uint32_t> splits) {
  const std::span<const double> times = problem.dataset.data.inputs.times;
  std::vector<double> origins(problem.plan.get_split_count(), missing);
  std::vector<double> lead_times(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    double& origin = origins[splits[i]];
    if (std::isnan(origin))
      origin = std::ranges::max(gather_elements(times, problem.plan.get_training_rows(splits[i])));
    lead_times[i] = times[rows[i]] - origin;
  }
  return lead_times;
}

// The features that `predict` will have. Not those of the time: the errors of one period do not recur in the
// next.
std::vector<std::size_t> list_scale_features(const FittedModel& fitted, const Schema& schema) {
  if (fitted.learner->get_info().is_baseline) return {};
  std::vector<std::size_t> features = make_indices<std::size_t>(schema.get_feature_count());
  std::erase_if(features, [&](std::size_t feature) {
    const std::size_t numeric_count = schema.numeric_features.size();
    const std::string& column = feature < numeric_count
                                    ? schema.numeric_features[feature].column
                                    : schema.categorical_features[feature - numeric_count].name;
    return column == schema.time || column == schema.series.name;
  });
  return features;
}

}  // namespace

std::shared_ptr<const IntervalCalibration> calibrate_intervals(const StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const Dataset data = select_used_columns(*result.fitted_model->model, problem.dataset.data);
  const OutOfFoldPredictions computed =
      result.out_of_fold ? OutOfFoldPredictions() : predict_out_of_fold(problem, result.selection);
  const OutOfFoldPredictions& out_of_fold = result.out_of_fold ? *result.out_of_fold : computed;
  const std::vector<Row> indices = sample_distinct_rows(problem, out_of_fold);
  if (indices.empty()) return nullptr;

  const std::vector<Row> rows = gather_elements(out_of_fold.rows, indices);
  const std::size_t output_count = data.schema.get_output_count();
  std::vector<double> predictions;
  for (const Row index : indices)
    predictions.append_range(std::span(out_of_fold.values).subspan(index * output_count, output_count));
  auto calibration = std::make_shared<IntervalCalibration>();
  std::vector<double> lead_times;
  if (problem.plan.get_kind() == PlanKind::time && problem.dataset.has_time()) {
    lead_times = compute_lead_times(problem, rows, gather_elements(out_of_fold.splits, indices));
    calibration->forecast_origin = std::ranges::max(data.inputs.times);
    calibration->max_lead_time = std::ranges::max(lead_times);
  }
  const Labels folds = assign_cross_fit_folds(problem);
  const Labels& clusters = problem.plan.get_clusters();
  calibration->predictor =
      ConformalPredictor::fit({.data = data,
                               .metric_context = out_of_fold.metric_context,
                               .held_out = {data.inputs, rows, predictions, lead_times},
                               .folds = {gather_elements(folds.by_row, rows), folds.count},
                               .clusters = {gather_elements(clusters.by_row, rows), clusters.count},
                               .features = list_scale_features(*result.fitted_model, data.schema),
                               .is_leave_one_out = problem.plan.is_leave_one_out()});
  return calibration;
}

}  // namespace foldwise
