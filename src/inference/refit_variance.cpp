#include "inference/refit_variance.h"

#include <algorithm>
#include <cmath>

#include "inference/distributions.h"

namespace foldwise {

double compute_refit_deviation(const Candidate& candidate, const SplitPlan& plan, std::size_t split_count) {
  std::vector<double> scores(split_count);
  for (std::size_t split = 0; split < split_count; ++split) {
    const double held_out_count = plan.get_held_out_rows(split).size();
    scores[split] =
        std::lerp(candidate.training.front().by_split[split], candidate.held_out.front().by_split[split],
                  held_out_count / (held_out_count + plan.get_training_size(split)));
  }
  return std::fmax(0.0, compute_standard_deviation(scores));
}

double measure_refit_deviation(const Learner& learner, const Params& params,
                               const EvaluationContext& evaluation, std::size_t split_count) {
  EvaluationContext with_training = evaluation;
  with_training.scoring.metrics.resize(1);
  with_training.training_scores = true;
  with_training.context.progress = nullptr;
  with_training.checkpoint_store = nullptr;
  CrossValidator evaluator(learner, with_training);
  evaluator.run_splits(evaluator.add_candidates({&params, 1}), make_indices<std::size_t>(split_count));
  return compute_refit_deviation(evaluator.get_candidates().front(), evaluation.plan, split_count);
}

double infer_refit_deviation(const Candidate& candidate, const ConfiguredMetric& configured_metric,
                             const SplitPlan& plan) {
  const std::vector<double>& scores = candidate.held_out.front().by_split;
  const double count = std::ranges::count_if(scores, [](double score) { return !std::isnan(score); });
  // Repeated holdouts overlap by an amount that the clusters do not show.
  if (count < 2 || plan.get_split_count() == plan.get_partitions().size()) return 0;
  // A split has this many times the sampling variance of all splits together.
  const double split_factor = static_cast<double>(plan.get_split_count()) / plan.get_partitions().size();
  const double sampling_variance =
      split_factor * std::pow(compute_standard_error(configured_metric, candidate.cluster_sums), 2);
  const double limit = compute_chi_squared_quantile(0.99, count - 1) / (count - 1) * sampling_variance;
  return std::sqrt(std::fmax(0.0, std::pow(compute_standard_deviation(scores), 2) - limit));
}

}  // namespace foldwise
