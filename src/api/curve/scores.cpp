#include "api/curve/scores.h"

#include <algorithm>

#include "api/selection/memory_check.h"
#include "model_selection/candidate_selection.h"

namespace foldwise {

double estimate_subset_seconds(const Learner& learner, std::span<const Params> candidates,
                               const TrainingSubsets& subsets, const Dataset& data) {
  double work = 0;
  for (const SubsetPlan& subset_plan : subsets.plans)
    work += learner.estimate_cost(data, subset_plan.plan, candidates).seconds;
  return work;
}

std::vector<std::vector<Candidate>> score_on_subsets(const Learner& learner,
                                                     std::span<const Params> candidates,
                                                     const TrainingSubsets& subsets,
                                                     const EvaluationContext& evaluation) {
  EvaluationContext with_training = evaluation;
  with_training.training_scores = true;
  return CrossValidator(learner, with_training)
      .evaluate_on_subsets(candidates, subsets.plans, subsets.mean_row_counts.size());
}

std::vector<Candidate> select_best_on_subsets(const Learner& learner, std::span<const Params> candidates,
                                              const TrainingSubsets& subsets,
                                              const EvaluationContext& evaluation, std::size_t group_size) {
  const Scoring scoring = make_learner_scoring(learner.get_info(), evaluation.scoring);
  const std::size_t size_count = subsets.mean_row_counts.size();
  std::vector<Candidate> best_candidates(size_count);
  for (std::size_t first = 0; first < candidates.size(); first += group_size) {
    const auto group = candidates.subspan(first, std::min(group_size, candidates.size() - first));
    for (const SubsetPlan& subset_plan : subsets.plans)
      require_available_memory(learner.estimate_cost(evaluation.data, subset_plan.plan, group).bytes,
                               "the curve of " + learner.get_info().name,
                               "Use fewer --sizes, folds, rows or columns.");
    auto scored = score_on_subsets(learner, group, subsets, evaluation);
    for (std::size_t size = 0; size < size_count; ++size) {
      std::vector<Candidate>& size_candidates = scored[size];
      if (first > 0) size_candidates.insert(size_candidates.begin(), std::move(best_candidates[size]));
      best_candidates[size] = std::move(
          size_candidates[select_candidate(learner.get_info(), scoring.get_primary_metric(), size_candidates)
                              .value_or(0)]);
    }
  }
  return best_candidates;
}

}  // namespace foldwise
