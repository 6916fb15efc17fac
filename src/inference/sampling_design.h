// How the held-out rows were sampled: what an interval needs to know beside the clusters' sums.
#pragma once

#include <vector>

#include "data/dataset.h"
#include "metrics/cluster_scores.h"
#include "split/split_plan.h"

namespace foldwise {

struct SamplingDesign {
  // Both are fractions of the held-out rows' weight.
  struct ClassWeight {
    double total = 0;
    // Of one independent label. With unequal weights it is Kish's, the sum of squares over the sum. If every
    // cluster has one class, as a patient has one diagnosis, a label is a cluster and not a row.
    double per_label = 0;
  };

  // One for each class. Empty for a regression.
  std::vector<ClassWeight> classes;
  // See compute_overlap_factor.
  double overlap_factor = 1;
  // Whether the clusters are consecutive spans of time.
  bool is_serial = false;
  // The standard deviation of the score from one fit to the next, if known. See refit_variance.h.
  double refit_deviation = 0;

  // The mean of ClassWeight::per_label over the rows: 1 / the effective number of labels.
  [[nodiscard]] double get_label_weight() const {
    double weight = 0;
    for (const ClassWeight& class_weight : classes) weight += class_weight.total * class_weight.per_label;
    return weight;
  }
};

[[nodiscard]] SamplingDesign describe_sampling(const Dataset& data, const SplitPlan& plan);

// What overlapping training sets multiply the variance of an unstable model's score by, after Nadeau and
// Bengio (2003): 1 + (rows held out in a round of splits) / (a split's training rows). 1 for fixed
// predictions.
[[nodiscard]] double compute_overlap_factor(const SplitPlan& plan);

// The score of predictions that are independent of the target and name each class as often as these do.
// NaN for a metric that has no such level: a regression or probability loss, or a custom metric.
[[nodiscard]] double compute_chance_score(const ConfiguredMetric& configured_metric,
                                          ConstMatrixView cluster_sums, const SamplingDesign& design);

}  // namespace foldwise
