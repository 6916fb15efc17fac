#include "api/explanation/rate_comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace foldwise {

double compute_rate_p_value(FailureRate higher, FailureRate lower, double odds_ratio) {
  const double first_count = higher.effective_count;
  const double second_count = lower.effective_count;
  const double failure_count = higher.rate * first_count + lower.rate * second_count;
  // The first set's expected failures x, given the table's margins, solve
  //   x * (second_count - failure_count + x) = odds_ratio * (first_count - x) * (failure_count - x).
  const double linear = second_count - failure_count + odds_ratio * (first_count + failure_count);
  const double constant = odds_ratio * first_count * failure_count;
  const double expected =
      2 * constant / (linear + std::sqrt(linear * linear - 4 * (odds_ratio - 1) * constant));
  const double excess = higher.rate * first_count - 0.5 - expected;
  if (!(excess > 0)) return 1;
  const auto compute_deviance = [](double expected_cell, double difference) {
    return 2 * (expected_cell + difference) * std::log1p(difference / expected_cell);
  };
  const double deviance = compute_deviance(expected, excess) +
                          compute_deviance(first_count - expected, -excess) +
                          compute_deviance(failure_count - expected, -excess) +
                          compute_deviance(second_count - failure_count + expected, excess);
  return std::erfc(std::sqrt(std::max(0.0, deviance) / 2)) / 2;
}

ClusterCorrelation::ClusterCorrelation(const Labels& clusters, std::span<const double> failures)
    : clusters_(clusters), cluster_sizes_(clusters.count, 0.0) {
  std::vector<double> cluster_sums(clusters.count, 0.0);
  double sum = 0;
  double square_sum = 0;
  for (std::size_t row = 0; row < failures.size(); ++row) {
    if (std::isnan(failures[row])) continue;
    ++cluster_sizes_[clusters.by_row[row]];
    cluster_sums[clusters.by_row[row]] += failures[row];
    ++row_count_;
    sum += failures[row];
    square_sum += failures[row] * failures[row];
  }
  const double mean = sum / row_count_;
  const double scatter = square_sum - sum * mean;
  double cluster_scatter = 0;
  for (std::size_t cluster = 0; cluster < clusters.count; ++cluster) {
    cluster_scatter += std::pow(cluster_sums[cluster] - mean * cluster_sizes_[cluster], 2);
    squared_size_sum_ += cluster_sizes_[cluster] * cluster_sizes_[cluster];
  }
  // The mean product of the deviations of two rows in one cluster, over the variance.
  const double pair_count = squared_size_sum_ - row_count_;
  if (pair_count > 0 && scatter > 0)
    correlation_ = std::clamp((cluster_scatter - scatter) / pair_count / (scatter / row_count_), 0.0, 1.0);
}

double ClusterCorrelation::compute_design_effect(Rows rows) const {
  std::map<std::uint32_t, double> size_by_cluster;
  for (const Row row : rows) ++size_by_cluster[clusters_.by_row[row]];
  const auto count = static_cast<double>(rows.size());
  const double other_count = row_count_ - count;
  // Starts from the sum for clusters that have none of `rows`, and replaces the terms of those that have.
  double imbalance = squared_size_sum_ / (other_count * other_count);
  for (const auto& [cluster, size] : size_by_cluster) {
    imbalance += std::pow(size / count - (cluster_sizes_[cluster] - size) / other_count, 2) -
                 std::pow(cluster_sizes_[cluster] / other_count, 2);
  }
  return std::max(1.0, 1 - correlation_ + correlation_ * imbalance / (1 / count + 1 / other_count));
}

}  // namespace foldwise
