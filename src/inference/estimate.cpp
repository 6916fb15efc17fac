#include "inference/estimate.h"

#include <cmath>

namespace foldwise {

Estimate estimate_score(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums,
                        double mean_score, const SamplingDesign& design) {
  const Metric& metric = *configured_metric.metric;
  const double pooled = compute_pooled_score(configured_metric, cluster_sums);
  Estimate estimate{.value = needs_whole_split(metric.statistic) ? mean_score : pooled,
                    .interval = compute_confidence_interval(configured_metric, cluster_sums, design),
                    .chance_score = compute_chance_score(configured_metric, cluster_sums, design)};
  if (auto& interval = estimate.interval) {
    const double shift = estimate.value - pooled;
    *interval = {clamp_to_range(metric, interval->low + shift),
                 clamp_to_range(metric, interval->high + shift)};
  }
  return estimate;
}

Estimate subtract_optimism(const Metric& metric, Estimate estimate, double optimism) {
  if (optimism == 0) return estimate;
  const double value = clamp_to_range(metric, metric.worsen_score(estimate.value, optimism));
  if (auto& interval = estimate.interval) {
    *interval = {clamp_to_range(metric, value - std::hypot(estimate.value - interval->low, optimism)),
                 clamp_to_range(metric, value + std::hypot(interval->high - estimate.value, optimism))};
  }
  estimate.optimism = metric.compute_gain(estimate.value, value);
  estimate.value = value;
  return estimate;
}

double get_margin_of_error(const Metric& metric, const Estimate& estimate) {
  return estimate.interval ? metric.compute_gain(estimate.value, get_worse_end(metric, *estimate.interval))
                           : 0;
}

bool exceeds_chance(const Metric& metric, const Estimate& estimate) {
  if (std::isnan(estimate.chance_score) || !estimate.interval) return true;
  return metric.compute_gain(get_worse_end(metric, *estimate.interval), estimate.chance_score) >
         score_tie_tolerance;
}

}  // namespace foldwise
