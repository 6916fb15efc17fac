#include "model_selection/ranking_centering.h"

#include <cmath>

#include "model_selection/cross_validator.h"

namespace foldwise {

RankingCentering::RankingCentering(const EvaluationContext& evaluation) {
  const Dataset& data = evaluation.data;
  const SplitPlan& plan = evaluation.plan;
  if (!is_ranking(evaluation.scoring.metrics.front()->statistic) || plan.is_leave_one_out()) return;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    const Rows rows = plan.get_held_out_rows(split);
    const std::vector<double> weights = sum_class_weights(data, rows);
    double total_weight = 0;
    double total_variance = 0;
    for (const double weight : weights) {
      total_weight += weight;
      total_variance += weight > 0 ? 1 / weight : 0;
    }
    // A class has a part of the score's variance in inverse proportion to its weight.
    std::vector<double> factors;
    factors.reserve(weights.size());
    for (const double weight : weights)
      factors.push_back(total_weight / weight / std::sqrt(weight * total_variance) - 1);
    std::vector<double> by_cluster(plan.get_clusters().count, 0.0);
    for (const Row row : rows)
      by_cluster[plan.get_clusters().by_row[row]] += data.get_weight(row) * factors[data.get_class(row)];
    for (std::size_t cluster = 0; cluster < by_cluster.size(); ++cluster) {
      if (by_cluster[cluster] != 0) loadings_.push_back({split, cluster, by_cluster[cluster]});
    }
  }
}

void RankingCentering::adjust_cluster_sums(const MetricScore& score, MatrixView cluster_sums) const {
  double total_added = 0;
  for (const auto& [split, cluster, value] : loadings_) {
    const double added = value * (score.by_split[split] - score.mean);
    if (std::isnan(added)) continue;
    cluster_sums(cluster, 1) += added;
    total_added += added;
  }
  if (total_added == 0) return;
  const double shift = total_added / sum_clusters(cluster_sums)[0];
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster)
    cluster_sums(cluster, 1) -= shift * cluster_sums(cluster, 0);
}

}  // namespace foldwise
