// A one-sided test that one set of rows fails more often than another, for rows that may be dependent.
#pragma once

#include <span>
#include <vector>

#include "split/split_plan.h"

namespace foldwise {

struct FailureRate {
  double rate = 0;
  // The number of independent rows that would give `rate` the same variance.
  double effective_count = 0;
};

// The p-value of the hypothesis that the odds of `higher` are at most `odds_ratio` times those of `lower`,
// which must not be 1. It is the likelihood ratio test of the 2 x 2 table, with a continuity correction.
[[nodiscard]] double compute_rate_p_value(FailureRate higher, FailureRate lower, double odds_ratio);

// Failures that are correlated within clusters, as in a random-effects model.
//
// With intraclass correlation r, the difference between the means of two sets of n1 and n2 rows has variance
//   s^2 * ((1 - r) * (1 / n1 + 1 / n2) + r * sum over clusters of (m1 / n1 - m2 / n2)^2),
// where the cluster has m1 and m2 rows of each. So a set made of a few whole clusters counts as a few
// observations, and one that is spread over all clusters loses nothing.
class ClusterCorrelation {
 public:
  // `clusters` labels the same rows as `failures`, and outlives this. Rows with NaN are ignored.
  ClusterCorrelation(const Labels& clusters, std::span<const double> failures);

  // That variance, for `rows` against all others, over its value for independent rows. At least 1.
  [[nodiscard]] double compute_design_effect(Rows rows) const;

 private:
  const Labels& clusters_;
  std::vector<double> cluster_sizes_;
  double row_count_ = 0;
  double squared_size_sum_ = 0;
  double correlation_ = 0;
};

}  // namespace foldwise
