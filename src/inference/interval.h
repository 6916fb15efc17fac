// The 95% confidence interval of one candidate's held-out score.
//
// It is Fay and Feuer's (1997) gamma interval, applied to the jackknife's influence values so that it serves
// any metric. Each end is found in three steps.
//  1. A sample cannot show an outcome that it happens to lack, so one pseudo-observation is added: the
//     plausible cluster that moves the score furthest towards that end. See pseudo_observation.h.
//  2. The jackknife over clusters gives the variance and skewness of the score. A design effect scales the
//     variance, since clusters are not independent: each is a training row for the others, and spans of time
//     resemble their neighbours. The overlap factor applies in full to a model that has learned only noise,
//     and hardly at all to one that any training set would give. The part that applies, its instability,
//     falls with the score's distance from that of no signal. The variance between refits is added, where
//     known.
//  3. The end is the 97.5% quantile of a gamma distribution with those moments, scaled from the normal to
//     Student's t for the number of clusters.
// For a proportion of independent rows this is close to Clopper and Pearson's exact interval.
#pragma once

#include <optional>

#include "inference/distributions.h"
#include "inference/sampling_design.h"

namespace foldwise {

// Around the pooled score of `cluster_sums`. Absent with fewer than three clusters, or no score.
[[nodiscard]] std::optional<Interval> compute_confidence_interval(const ConfiguredMetric& configured_metric,
                                                                  ConstMatrixView cluster_sums,
                                                                  const SamplingDesign& design);

// The nearest value that the metric can take.
[[nodiscard]] double clamp_to_range(const Metric& metric, double score);

// The end with the worse score, and the end with the better one.
[[nodiscard]] inline double get_worse_end(const Metric& metric, Interval interval) {
  return metric.higher_is_better ? interval.low : interval.high;
}

}  // namespace foldwise
