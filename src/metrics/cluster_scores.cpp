#include "metrics/cluster_scores.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/rows.h"
#include "metrics/ranking.h"

namespace foldwise {
namespace {

// A mean over classes jumps when a class's only cluster is left out, which says nothing of its sampling
// error.
bool is_class_absent_from_remainder(const ConfiguredMetric& configured_metric, std::span<const double> total,
                                    std::span<const double> remaining_sums) {
  if (configured_metric.metric->statistic != MetricStatistic::confusion ||
      configured_metric.context.class_count <= 2)
    return false;
  for (std::size_t label = 0; label < configured_metric.context.class_count; ++label) {
    if (ConfusionSums{total}.get_actual_weight(label) > 0 &&
        ConfusionSums{remaining_sums}.get_actual_weight(label) <= 0)
      return true;
  }
  return false;
}

double compute_jackknife_error(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.size() < 2) return missing;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double scatter = 0;
  for (const double value : values) scatter += (value - mean) * (value - mean);
  return std::sqrt(scatter * (count - 1) / count);
}

}  // namespace

double ConfiguredMetric::get_tie_tolerance(double score) const {
  const MetricStatistic statistic = metric->statistic;
  const bool has_units = statistic == MetricStatistic::squared_error ||
                         statistic == MetricStatistic::absolute_error ||
                         statistic == MetricStatistic::squared_log_error ||
                         statistic == MetricStatistic::poisson_deviance || is_pinball(statistic);
  double scale = has_units ? std::abs(context.target_centre) + context.target_deviation : 1;
  if (metric->name == "mse") scale *= context.target_deviation;
  return score_tie_tolerance * std::fmax(std::min(scale, 1.0), std::abs(score));
}

double compute_score_on_rows(const ConfiguredMetric& configured_metric, const LabeledPredictions& rows) {
  if (const CustomMetric* custom_metric = configured_metric.metric->custom_metric)
    return custom_metric->compute_score_or_nan(configured_metric.context, rows);
  const MetricStatistic statistic = configured_metric.metric->statistic;
  std::vector<double> sums(get_statistic_width(statistic, configured_metric.context), 0.0);
  if (!is_ranking(statistic)) {
    compute_statistic_sums(statistic, configured_metric.context, rows, sums);
  } else if (const std::vector<double> pseudo =
                 compute_pseudo_values(statistic, configured_metric.context, rows);
             !pseudo.empty()) {
    sums = {std::accumulate(rows.weights.begin(), rows.weights.end(), 0.0),
            std::inner_product(pseudo.begin(), pseudo.end(), rows.weights.begin(), 0.0)};
  }
  return configured_metric.compute_score(sums);
}

std::vector<double> sum_clusters(ConstMatrixView cluster_sums) {
  std::vector<double> total(cluster_sums.get_column_count(), 0.0);
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster) {
    std::ranges::transform(total, cluster_sums.get_row(cluster), total.begin(), std::plus());
  }
  return total;
}

double compute_pooled_score(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums) {
  return configured_metric.compute_score(sum_clusters(cluster_sums));
}

std::size_t count_scored_clusters(ConstMatrixView cluster_sums) {
  std::size_t count = 0;
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster)
    count += cluster_sums(cluster, 0) > 0 ? 1 : 0;
  return count;
}

std::vector<double> compute_jackknife_scores(const ConfiguredMetric& configured_metric,
                                             ConstMatrixView cluster_sums) {
  const std::vector<double> total = sum_clusters(cluster_sums);
  std::vector<double> remaining_sums(total.size());
  std::vector<double> scores(cluster_sums.get_row_count(), missing);
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster) {
    if (cluster_sums(cluster, 0) == 0) continue;
    std::ranges::transform(total, cluster_sums.get_row(cluster), remaining_sums.begin(), std::minus());
    if (!is_class_absent_from_remainder(configured_metric, total, remaining_sums))
      scores[cluster] = configured_metric.compute_score(remaining_sums);
  }
  return scores;
}

double compute_standard_error(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums) {
  return compute_jackknife_error(compute_jackknife_scores(configured_metric, cluster_sums));
}

double compute_paired_standard_error(const ConfiguredMetric& configured_metric, ConstMatrixView a,
                                     ConstMatrixView b) {
  std::vector<double> differences = compute_jackknife_scores(configured_metric, a);
  std::ranges::transform(differences, compute_jackknife_scores(configured_metric, b), differences.begin(),
                         std::minus());
  return compute_jackknife_error(std::move(differences));
}

}  // namespace foldwise
