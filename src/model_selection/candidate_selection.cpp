#include "model_selection/candidate_selection.h"

#include <algorithm>
#include <cmath>

namespace foldwise {

std::optional<std::size_t> find_first_near_best(const ConfiguredMetric& primary_metric,
                                                std::span<const double> scores, double tolerance) {
  const Metric& metric = *primary_metric.metric;
  double best = missing;
  for (const double score : scores) {
    if (std::isnan(best) || metric.compute_gain(score, best) > 0) best = score;
  }
  tolerance = std::fmax(tolerance, primary_metric.get_tie_tolerance(best));
  for (std::size_t position = 0; position < scores.size(); ++position) {
    if (metric.compute_gain(best, scores[position]) <= tolerance) return position;
  }
  return std::nullopt;
}

bool is_significantly_worse(const ConfiguredMetric& primary_metric, const Candidate& candidate,
                            const Candidate& leader, double z_score, double tolerance) {
  constexpr std::size_t min_cluster_count = 10;
  if (count_scored_clusters(leader.cluster_sums) < min_cluster_count) return false;
  const double margin =
      z_score * compute_paired_standard_error(primary_metric, leader.cluster_sums, candidate.cluster_sums) +
      primary_metric.get_tie_tolerance(leader.get_score()) + tolerance;
  return primary_metric.metric->compute_gain(leader.get_score(), candidate.get_score()) > margin;
}

std::vector<std::size_t> sort_by_complexity(const LearnerInfo& learner_info,
                                            std::span<const Candidate> candidates) {
  std::vector<std::size_t> order = make_indices<std::size_t>(candidates.size());
  std::erase_if(order, [&](std::size_t index) { return !candidates[index].is_selectable(); });
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return is_simpler(learner_info.parameters, candidates[a].params, candidates[b].params);
  });
  return order;
}

std::optional<std::size_t> select_candidate(const LearnerInfo& learner_info,
                                            const ConfiguredMetric& primary_metric,
                                            std::span<const Candidate> candidates) {
  const std::vector<std::size_t> order = sort_by_complexity(learner_info, candidates);
  std::vector<double> scores;
  scores.reserve(order.size());
  for (const std::size_t index : order) scores.push_back(candidates[index].get_score());
  const auto position = find_first_near_best(primary_metric, scores);
  return position ? std::optional(order[*position]) : std::nullopt;
}

std::optional<std::size_t> find_best_candidate(const CrossValidator& validator) {
  return select_candidate(validator.get_learner().get_info(), validator.get_primary_metric(),
                          validator.get_candidates());
}

}  // namespace foldwise
