// The sufficient statistic of one or more metrics: a few weighted sums over rows. Sums of disjoint rows add,
// so predictions can be streamed in blocks, and any set of clusters can be rescored without them. The first
// sum is always the rows' weight. Unless stated, the second is their weighted loss.
#pragma once

#include <cstddef>
#include <span>

#include "metrics/metric_context.h"

namespace foldwise {

// The first sum is always the rows' weight. Unless stated, the second is their weighted loss.
enum class MetricStatistic {
  squared_error,
  // Squared error, then the target's sum and sum of squares about MetricContext::target_centre.
  explained_variance,
  absolute_error,
  squared_log_error,
  relative_error,
  misclassification,
  // For each class: the true positive weight, the predicted weight and the actual weight.
  confusion,
  log_loss,
  brier,
  // These two need a whole split at once: see ranking.h.
  roc_auc,
  average_precision,
  // A user-defined metric also needs a whole split: see CustomMetric.
  custom,
  poisson_deviance,
  // The pinball loss is a different statistic for each quantile. `first_pinball + i` is that of the quantile
  // (i + 1) / pinball_resolution.
  first_pinball,
};

inline constexpr int pinball_resolution = 1000;

[[nodiscard]] constexpr bool is_pinball(MetricStatistic statistic) {
  return statistic >= MetricStatistic::first_pinball;
}

[[nodiscard]] std::size_t get_statistic_width(MetricStatistic statistic, const MetricContext& metric_context);

[[nodiscard]] constexpr bool is_ranking(MetricStatistic statistic) {
  return statistic == MetricStatistic::roc_auc || statistic == MetricStatistic::average_precision;
}

[[nodiscard]] constexpr bool needs_whole_split(MetricStatistic statistic) {
  return is_ranking(statistic) || statistic == MetricStatistic::custom;
}

// The targets and weights of some rows, with one candidate's predictions for them.
struct LabeledPredictions {
  std::span<const double> targets;
  std::span<const double> weights;
  const double* predictions = nullptr;
};

// Writes get_statistic_width(statistic) values to `sums`. Not for ranking statistics.
void compute_statistic_sums(MetricStatistic statistic, const MetricContext& metric_context,
                            const LabeledPredictions& rows, std::span<double> sums);

// Adds `weight` to the sums of the two classes. The total in sums[0] is left as it is.
inline void add_to_confusion(std::span<double> sums, std::size_t truth, std::size_t predicted,
                             double weight) {
  if (truth == predicted) sums[1 + 3 * predicted] += weight;
  sums[2 + 3 * predicted] += weight;
  sums[3 + 3 * truth] += weight;
}

// Accessors for the sums of MetricStatistic::confusion.
struct ConfusionSums {
  std::span<const double> sums;

  [[nodiscard]] double get_total() const { return sums[0]; }
  [[nodiscard]] double get_true_positives(std::size_t label) const { return sums[1 + 3 * label]; }
  [[nodiscard]] double get_predicted_weight(std::size_t label) const { return sums[2 + 3 * label]; }
  [[nodiscard]] double get_actual_weight(std::size_t label) const { return sums[3 + 3 * label]; }
};

}  // namespace foldwise
