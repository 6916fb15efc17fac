#include "api/explanation/error_summary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/random.h"
#include "core/sorting.h"
#include "data/order_statistics.h"

namespace foldwise {
namespace {

// The smallest value that `probability` of the weight does not exceed. `weights` is empty if all are 1.
double compute_weighted_quantile(std::span<const double> values, std::span<const double> weights,
                                 double probability) {
  if (values.empty()) return missing;
  if (weights.empty()) {
    const auto rank = static_cast<std::size_t>(std::ceil(probability * values.size())) - 1;
    return select_order_statistics(values, {&rank, 1}).front();
  }
  double remaining_weight = probability * std::ranges::fold_left(weights, 0.0, std::plus());
  for (const Row i : argsort(values)) {
    remaining_weight -= weights[i];
    if (remaining_weight <= 0) return values[i];
  }
  return missing;
}

double compute_pooled_metric(std::string_view name, const Dataset& data,
                             const OutOfFoldPredictions& predictions) {
  return compute_score_on_rows({&find_metric(name), predictions.metric_context},
                               {gather_elements(data.target, predictions.rows),
                                gather_weights(data, predictions.rows), predictions.values.data()});
}

}  // namespace

ErrorSummary summarize_errors(const CrossValidationProblem& problem,
                              const OutOfFoldPredictions& predictions) {
  constexpr std::size_t max_entry_count = 200'000;
  const Dataset& data = problem.dataset.data;
  if (data.is_classification()) return {.accuracy = compute_pooled_metric("accuracy", data, predictions)};
  const bool is_target_positive = std::ranges::min(data.target) > 0;
  const std::vector<Row> entries =
      Random(problem.options.seed, "error rows").sample_indices(predictions.rows.size(), max_entry_count);
  std::vector<double> errors(entries.size());
  std::vector<double> relative_errors(is_target_positive ? entries.size() : 0);
  std::vector<double> weights(data.weights.empty() ? 0 : entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Row row = predictions.rows[entries[i]];
    const double error = std::abs(predictions.values[entries[i]] - data.target[row]);
    errors[i] = std::isnan(error) ? INFINITY : error;
    if (is_target_positive) relative_errors[i] = errors[i] / data.target[row];
    if (!weights.empty()) weights[i] = data.weights[row];
  }
  return {.median_error = compute_weighted_quantile(errors, weights, 0.5),
          .error_90th_percentile = compute_weighted_quantile(errors, weights, 0.9),
          .median_relative_error = compute_weighted_quantile(relative_errors, weights, 0.5)};
}

DecisionMetrics summarize_decisions(const Dataset& data, const OutOfFoldPredictions& predictions) {
  const MetricContext& metric_context = predictions.metric_context;
  return {
      .threshold = metric_context.has_probabilities ? std::optional(metric_context.threshold) : std::nullopt,
      .sensitivity = compute_pooled_metric("recall", data, predictions),
      .specificity = compute_pooled_metric("specificity", data, predictions),
      .precision = compute_pooled_metric("precision", data, predictions)};
}

}  // namespace foldwise
