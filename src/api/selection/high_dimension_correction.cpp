#include "api/selection/high_dimension_correction.h"

#include <algorithm>
#include <cmath>

#include "api/selection/selected_model.h"
#include "data/dataset.h"

namespace foldwise {
namespace {

// Below this ratio of terms to rows, the uncorrected interval is wide enough.
constexpr double min_terms_per_row = 0.2;
constexpr double max_terms_per_row = 0.95;
// Beyond this factor, outlying predictions have already widened the pessimistic bound.
constexpr double max_pessimistic_inflation = 1.5;

double count_model_terms(const Schema& schema) {
  double term_count = 1.0 + schema.numeric_features.size();
  for (const CategoricalFeature& category : schema.categorical_features)
    term_count += category.levels.size() - 1.0;
  return term_count;
}

double compute_training_score(const CrossValidationProblem& problem, const ModelSelectionResult& selection,
                              Rows rows) {
  const Dataset& data = problem.dataset.data;
  const FittedModel fitted_model = refit_selected_model(problem, selection);
  const std::vector<double> predictions = predict_rows(*fitted_model.model, data.inputs, rows, 1);
  return compute_score_on_rows(
      fitted_model.configured_metric,
      {gather_elements(data.target, rows), gather_weights(data, rows), predictions.data()});
}

// Solves (1 - h)(1 - fraction × h) = error_ratio for h. `error_ratio` is training error / held-out error, and
// `fraction` is a split's training row count over the refit's.
double estimate_terms_per_row(double error_ratio, double fraction) {
  const double error_gap = 1 - std::min(error_ratio, 1.0);
  return (1 + fraction -
          std::sqrt(std::max(0.0, (1 + fraction) * (1 + fraction) - 4 * fraction * error_gap))) /
         (2 * fraction);
}

}  // namespace

void apply_high_dimension_correction(const CrossValidationProblem& problem, ModelSelectionResult& selection) {
  const Dataset& data = problem.dataset.data;
  Estimate& estimate = selection.estimate;
  if (data.is_classification() || !estimate.interval ||
      problem.scoring.metrics.front()->range == MetricRange::unknown ||
      !selection.get_selected_model().get_learner_info().is_least_squares)
    return;
  const double training_row_count = problem.plan.get_mean_training_size();
  const double term_count = count_model_terms(data.schema);
  // With far more terms than rows, the fit interpolates and is stable again.
  const double terms_per_row_limit =
      std::min({term_count / training_row_count, training_row_count / term_count, max_terms_per_row});
  if (terms_per_row_limit < min_terms_per_row) return;

  // Every regression metric is a loss, or one minus a loss: the squared error, or like its root.
  const Metric& metric = *problem.scoring.metrics.front();
  const auto convert_score_and_loss = [&](double score) {
    return metric.higher_is_better ? 1 - score : score;
  };
  const double power = metric.name == "mse" || metric.name == "r2" ? 1 : 0.5;
  const double loss = convert_score_and_loss(estimate.value);
  const std::vector<Row> refit_rows = get_refit_rows(problem);
  const double error_ratio = std::pow(
      std::max(0.0, convert_score_and_loss(compute_training_score(problem, selection, refit_rows))) / loss,
      1 / power);
  if (!std::isfinite(error_ratio)) return;

  const double fraction = std::min(1.0, training_row_count / refit_rows.size());
  const double terms_per_row = std::min(estimate_terms_per_row(error_ratio, fraction), terms_per_row_limit);
  const double inflation = std::sqrt((1 + terms_per_row) / (1 - terms_per_row));
  const auto widen_bound = [&](double bound, double factor) {
    return loss * std::pow(convert_score_and_loss(bound) / loss, factor);
  };
  const double refit_gain = std::pow((1 - terms_per_row) / (1 - fraction * terms_per_row), power);
  Interval& interval = *estimate.interval;
  double& optimistic_bound = metric.higher_is_better ? interval.high : interval.low;
  double& pessimistic_bound = metric.higher_is_better ? interval.low : interval.high;
  optimistic_bound = convert_score_and_loss(widen_bound(optimistic_bound, inflation) * refit_gain);
  pessimistic_bound =
      convert_score_and_loss(widen_bound(pessimistic_bound, std::min(inflation, max_pessimistic_inflation)));
}

}  // namespace foldwise
