// A metric and its sampling error, from one candidate's `cluster_sums`: one row of sums per resampling
// cluster.
#pragma once

#include <vector>

#include "core/matrix.h"
#include "metrics/metric.h"

namespace foldwise {

// The primary metric with its settings.
struct ConfiguredMetric {
  const Metric* metric = nullptr;
  MetricContext context;

  [[nodiscard]] double compute_score(std::span<const double> sums) const {
    return metric->compute_from_sums(sums, context);
  }
  // The largest difference from `score` that counts as a tie. It grows with the score's magnitude, and
  // shrinks with the target's scale.
  [[nodiscard]] double get_tie_tolerance(double score) const;
};

// The metric on some rows whose predictions are all in memory.
[[nodiscard]] double compute_score_on_rows(const ConfiguredMetric& configured_metric,
                                           const LabeledPredictions& rows);

[[nodiscard]] std::vector<double> sum_clusters(ConstMatrixView cluster_sums);

// The metric over all clusters together.
[[nodiscard]] double compute_pooled_score(const ConfiguredMetric& configured_metric,
                                          ConstMatrixView cluster_sums);

// The number of clusters that hold any held-out rows.
[[nodiscard]] std::size_t count_scored_clusters(ConstMatrixView cluster_sums);

// The score without each cluster in turn. NaN for a cluster with no rows, or if the metric is undefined
// without it.
[[nodiscard]] std::vector<double> compute_jackknife_scores(const ConfiguredMetric& configured_metric,
                                                           ConstMatrixView cluster_sums);

// By the jackknife over clusters, which serves metrics that are not means.
[[nodiscard]] double compute_standard_error(const ConfiguredMetric& configured_metric,
                                            ConstMatrixView cluster_sums);

// Of the difference between two candidates that were scored on the same rows.
[[nodiscard]] double compute_paired_standard_error(const ConfiguredMetric& configured_metric,
                                                   ConstMatrixView a, ConstMatrixView b);

}  // namespace foldwise
