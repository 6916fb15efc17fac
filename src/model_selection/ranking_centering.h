// Restores the part of a ranking metric's sampling error that lies between the splits.
//
// A split's pseudo-values are deviations from that split's own score (see metrics/ranking.h). A split with
// one positive row then shows no deviation at all, although its score depends entirely on that row. Each
// split's deviation from the mean score is therefore distributed over its rows, mostly to those of rare
// classes.
#pragma once

#include "model_selection/score_accumulator.h"

namespace foldwise {

struct EvaluationContext;

class RankingCentering {
 public:
  // Does nothing unless the primary metric is a ranking metric.
  explicit RankingCentering(const EvaluationContext& evaluation);

  // Keeps the pooled score of `cluster_sums`.
  void adjust_cluster_sums(const MetricScore& score, MatrixView cluster_sums) const;

 private:
  // The increment to the cluster's sum for a deviation of 1 in the split's score.
  struct Loading {
    std::size_t split;
    std::size_t cluster;
    double value;
  };

  std::vector<Loading> loadings_;
};

}  // namespace foldwise
