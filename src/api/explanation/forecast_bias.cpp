#include "api/explanation/forecast_bias.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "api/explanation/segmentation.h"
#include "core/string_format.h"
#include "inference/distributions.h"

namespace foldwise {
namespace {

constexpr std::size_t min_tested_period_count = 5;

// Weighted means over some of the held-out rows. An error is predicted minus actual.
struct ForecastErrors {
  double bias = 0;
  double absolute_error = 0;
  double target = 0;
  // Of the periods that have any of the rows.
  std::vector<double> period_biases;

  [[nodiscard]] std::size_t count_consistent_periods() const {
    return std::ranges::count_if(period_biases, [&](double value) { return value * bias > 0; });
  }
};

// `entries` index `predictions`, as `periods` does.
ForecastErrors compute_forecast_errors(const Dataset& data, const OutOfFoldPredictions& predictions,
                                       const Labels& periods, Rows entries) {
  ForecastErrors errors;
  std::vector<double> error_sums(periods.count, 0.0);
  std::vector<double> weights(periods.count, 0.0);
  for (const Row entry : entries) {
    const Row row = predictions.rows[entry];
    const double error = data.get_weight(row) * (predictions.values[entry] - data.target[row]);
    error_sums[periods.by_row[entry]] += error;
    weights[periods.by_row[entry]] += data.get_weight(row);
    errors.bias += error;
    errors.absolute_error += std::abs(error);
    errors.target += data.get_weight(row) * data.target[row];
  }
  const double total_weight = std::ranges::fold_left(weights, 0.0, std::plus());
  for (double* sum : {&errors.bias, &errors.absolute_error, &errors.target}) *sum /= total_weight;
  for (std::size_t period = 0; period < periods.count; ++period) {
    if (weights[period] > 0) errors.period_biases.push_back(error_sums[period] / weights[period]);
  }
  return errors;
}

bool is_consistently_biased(const ForecastErrors& errors, double min_bias, double test_level) {
  const std::size_t count = errors.period_biases.size();
  if (count < min_tested_period_count || !(std::abs(errors.bias) > min_bias) ||
      5 * errors.count_consistent_periods() < 4 * count)
    return false;
  const double t_statistic = std::abs(std::ranges::fold_left(errors.period_biases, 0.0, std::plus())) /
                             std::sqrt(count) / compute_standard_deviation(errors.period_biases);
  return t_statistic > compute_student_quantile(1 - test_level / 2, count - 1.0);
}

// "by 120 (8.1%)".
std::string format_bias_size(const ForecastErrors& errors, bool is_target_nonnegative) {
  std::string size = "by " + format_significant(std::abs(errors.bias));
  if (!is_target_nonnegative || errors.target <= 0) return size;
  return fmt::format("{} ({}%)", size, format_significant(100 * std::abs(errors.bias) / errors.target, 2));
}

std::optional<Finding> check_series_bias(const Dataset& data, const OutOfFoldPredictions& predictions,
                                         const Labels& periods, double min_bias) {
  constexpr double family_level = 0.01;
  constexpr std::size_t max_named_count = 3;
  const Segmentation series = segment_by_series(data);
  const Partition entries =
      group_rows(make_indices(predictions.rows.size()),
                 {gather_elements(series.labels.by_row, predictions.rows), series.labels.count});
  std::vector<std::pair<ForecastErrors, std::string>> biased;
  for (std::size_t label = 0; label < series.labels.count; ++label) {
    ForecastErrors errors =
        compute_forecast_errors(data, predictions, periods, entries.get_block_rows(label));
    if (is_consistently_biased(errors, min_bias, family_level / series.labels.count))
      biased.emplace_back(std::move(errors), series.values[label]);
  }
  if (biased.empty()) return std::nullopt;
  std::ranges::stable_sort(biased, std::greater(),
                           [](const auto& entry) { return std::abs(entry.first.bias); });
  const bool is_target_nonnegative = std::ranges::min(data.target) >= 0;
  std::vector<std::string> parts;
  parts.reserve(biased.size());
  for (const auto& [errors, name] : biased)
    parts.push_back(fmt::format("{} {} for {}", errors.bias > 0 ? "high" : "low",
                                format_bias_size(errors, is_target_nonnegative), quote_text(name)));
  return Finding{
      .kind = "forecast_bias",
      .column = series.column,
      .message = fmt::format("Within {}, forecasts run consistently {}.", quote_text(series.column),
                             format_list(parts, "and", max_named_count)),
      .figures = {{"bias", biased.front().first.bias}}};
}

}  // namespace

std::optional<Finding> check_forecast_bias(const CrossValidationProblem& problem,
                                           const OutOfFoldPredictions& predictions) {
  constexpr double overall_level = 0.025;
  constexpr double min_bias_fraction = 0.25;
  constexpr double min_bias_in_deviations = 1e-3;
  // The forecast of a quantile is biased on purpose.
  if (is_pinball(problem.scoring.metrics.front()->statistic)) return std::nullopt;
  const Dataset& data = problem.dataset.data;
  const Labels periods = assign_periods(problem, predictions.rows);
  const ForecastErrors errors =
      compute_forecast_errors(data, predictions, periods, make_indices(predictions.rows.size()));
  const double negligible_bias = min_bias_in_deviations * predictions.metric_context.target_deviation;
  if (is_consistently_biased(errors, std::max(negligible_bias, min_bias_fraction * errors.absolute_error),
                             overall_level)) {
    return Finding{
        .kind = "forecast_bias",
        .message = fmt::format("Forecasts run consistently {}: in {} of {} periods, and {} on average.",
                               errors.bias > 0 ? "high" : "low", errors.count_consistent_periods(),
                               errors.period_biases.size(),
                               format_bias_size(errors, std::ranges::min(data.target) >= 0)),
        .figures = {{"bias", errors.bias}}};
  }
  if (data.schema.series.name.empty()) return std::nullopt;
  return check_series_bias(data, predictions, periods, std::max(negligible_bias, errors.absolute_error));
}

}  // namespace foldwise
