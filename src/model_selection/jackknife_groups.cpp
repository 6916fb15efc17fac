#include "model_selection/jackknife_groups.h"

#include <algorithm>
#include <cmath>

#include "metrics/cluster_scores.h"

namespace foldwise {
namespace {

// Each group costs one metric call per candidate. With 30, an interval is at least 15% wider than with
// hundreds.
constexpr std::size_t target_group_count = 30;

// How often a row is held out, on average over the predictions.
double compute_mean_row_reuse(const SplitPlan& plan) {
  std::vector<std::uint32_t> uses(plan.get_clusters().by_row.size(), 0);
  double sum = 0;
  double squares = 0;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    for (const Row row : plan.get_held_out_rows(split)) squares += 2.0 * uses[row]++ + 1;
    sum += plan.get_held_out_rows(split).size();
  }
  return squares / sum;
}

}  // namespace

JackknifeGroups::JackknifeGroups(const SplitPlan& plan) {
  const std::size_t split_count = plan.get_split_count();
  const double reuse = compute_mean_row_reuse(plan);
  // Groups with identical rows would have no variance, so no group has more than half of the rows.
  groups_per_split_ =
      divide_round_up(std::max(std::min<std::size_t>(target_group_count, plan.get_clusters().count),
                               static_cast<std::size_t>(std::ceil(2 * reuse))),
                      split_count);
  const double count = groups_per_split_ * split_count;
  scale_ = std::sqrt(reuse * (count - 1) / (count - reuse));
}

Labels JackknifeGroups::assign_groups(const Labels& clusters, Rows rows, bool is_time_ordered) const {
  std::vector<std::uint32_t> group_of_cluster(clusters.count, no_block);
  for (const Row row : rows) group_of_cluster[clusters.by_row[row]] = 0;
  const std::size_t cluster_count = std::ranges::count(group_of_cluster, 0);
  const std::size_t count = std::min(groups_per_split_, cluster_count);
  std::size_t rank = 0;
  for (std::uint32_t& group : group_of_cluster) {
    if (group == no_block) continue;
    group = is_time_ordered ? rank * count / cluster_count : rank % count;
    ++rank;
  }
  return {gather_elements(group_of_cluster, gather_elements(clusters.by_row, rows)), count};
}

void JackknifeGroups::rescale_pseudo_values(MatrixView sums) const {
  const std::vector<double> total = sum_clusters(sums);
  if (total[0] <= 0) return;
  for (std::size_t group = 0; group < sums.get_row_count(); ++group)
    sums(group, 1) += (scale_ - 1) * (sums(group, 1) - sums(group, 0) * total[1] / total[0]);
}

Matrix compute_jackknife_sums(const Labels& groups, const LabeledPredictions& rows, std::size_t output_count,
                              double full_score, FunctionRef<double(const LabeledPredictions&)> score) {
  Matrix sums(groups.count, 2, 0.0);
  for (std::size_t i = 0; i < rows.weights.size(); ++i) sums(groups.by_row[i], 0) += rows.weights[i];
  const double weight = sum_clusters(sums)[0];
  for (std::size_t group = 0; groups.count > 1 && group < groups.count; ++group) {
    std::vector<double> truth;
    std::vector<double> weights;
    std::vector<double> predictions;
    for (std::size_t i = 0; i < rows.targets.size(); ++i) {
      if (groups.by_row[i] == group) continue;
      truth.push_back(rows.targets[i]);
      weights.push_back(rows.weights[i]);
      predictions.insert(predictions.end(), rows.predictions + i * output_count,
                         rows.predictions + (i + 1) * output_count);
    }
    const double score_without_group = score({truth, weights, predictions.data()});
    if (std::isfinite(score_without_group))
      sums(group, 1) = (weight - sums(group, 0)) * (full_score - score_without_group);
  }
  const double shift = full_score - sum_clusters(sums)[1] / weight;
  for (std::size_t group = 0; group < groups.count; ++group) sums(group, 1) += sums(group, 0) * shift;
  return sums;
}

}  // namespace foldwise
