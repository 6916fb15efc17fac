#include "api/selection/ensemble.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "learners/meta/ensemble.h"
#include "model_selection/ensemble_selection.h"

namespace foldwise {
namespace {

std::vector<CandidateId> list_eligible_candidates(const ModelSelectionResult& selection,
                                                  const Dataset& data) {
  const auto is_finite = [](const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  };
  std::vector<CandidateId> ids;
  for (std::size_t model = 0; model < selection.models.size(); ++model) {
    const LearnerInfo& info = selection.models[model].get_learner_info();
    if (info.is_baseline || (data.is_classification() && !info.has_probabilities)) continue;
    for (std::size_t index = 0; index < selection.models[model].candidates.size(); ++index) {
      const auto& predictions = selection.get_candidate({model, index}).predictions;
      if (predictions && std::ranges::all_of(*predictions, is_finite)) ids.push_back({model, index});
    }
  }
  return ids;
}

std::vector<EnsembleMember> list_members(const ModelSelectionResult& selection,
                                         std::span<const WeightedCandidate> candidates) {
  std::vector<EnsembleMember> members;
  for (const auto& [id, weight] : candidates)
    members.push_back({selection.models[id.model_index].learner, selection.get_candidate(id).params, weight});
  return members;
}

std::vector<std::size_t> list_last_partition_splits(const SplitPlan& plan) {
  std::vector<std::size_t> splits = make_indices<std::size_t>(plan.get_split_count());
  std::erase_if(splits, [&](std::size_t split) {
    return plan.get_split(split).partition + 1 < plan.get_partitions().size();
  });
  return splits;
}

// Whether the last partition is k-fold, with enough folds. With 2 or 3, each model lacks so many rows that
// their mean measured 4% to 23% worse than a refit.
bool should_average_folds(const SplitPlan& plan, std::size_t row_count) {
  constexpr std::size_t min_fold_count = 5;
  const std::vector<std::size_t> splits = list_last_partition_splits(plan);
  std::size_t held_out_count = 0;
  for (const std::size_t split : splits) {
    held_out_count += plan.get_held_out_rows(split).size();
    if (plan.get_training_size(split) + plan.get_held_out_rows(split).size() != row_count) return false;
  }
  return splits.size() >= min_fold_count && held_out_count == row_count;
}

// The fold models of a staged learner vary, so their mean beats one fit to all rows.
std::vector<std::shared_ptr<const Model>> collect_fold_models(
    const EnsembleMember& member, std::span<const std::shared_ptr<const Model>> split_models,
    const EvaluationContext& evaluation) {
  const SplitPlan& plan = evaluation.plan;
  const std::vector<std::size_t> splits = list_last_partition_splits(plan);
  std::vector<std::shared_ptr<const Model>> models(splits.size());
  parallel_for(splits.size(), [&](std::size_t i) {
    models[i] = split_models[splits[i]];
    // A resumed or distributed run has not retained them.
    if (!models[i])
      models[i] = member.learner->fit(evaluation.data, plan.get_training_rows(splits[i]), member.params,
                                      evaluation.context);
  });
  return models;
}

}  // namespace

void add_ensemble(ModelSelectionResult& selection, const EvaluationContext& evaluation) {
  const std::vector<CandidateId> ids = list_eligible_candidates(selection, evaluation.data);
  if (ids.size() < 2) return;
  std::vector<const SplitPredictions*> predictions;
  predictions.reserve(ids.size());
  for (const CandidateId id : ids) predictions.push_back(selection.get_candidate(id).predictions.get());
  const EnsembleSelector selector(std::move(predictions), evaluation);
  const std::vector<double> weights = selector.select_weights();
  if (std::ranges::max(weights) == 1) return;

  auto cross_fitted = std::make_shared<const SplitPredictions>(selector.predict_cross_fitted());
  Candidate candidate = score_splits(*cross_fitted, evaluation);
  if (!candidate.failure.empty()) return;
  candidate.predictions = std::move(cross_fitted);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (weights[i] > 0) selection.ensemble_members.push_back({ids[i], weights[i]});
  }
  std::ranges::stable_sort(selection.ensemble_members, std::greater(), &WeightedCandidate::weight);
  selection.models.push_back(
      {{.learner = make_ensemble_learner(list_members(selection, selection.ensemble_members)),
        .candidates = {std::move(candidate)},
        .best_index = 0,
        .algorithm = "greedy selection on out-of-fold predictions"}});
}

std::shared_ptr<const Model> fit_selected_candidate(const ModelSelectionResult& selection,
                                                    const EvaluationContext& evaluation, Rows rows,
                                                    std::optional<std::size_t> split) {
  const std::vector<WeightedCandidate> candidates =
      selection.is_ensemble_selected() ? selection.ensemble_members
                                       : std::vector{WeightedCandidate{*selection.selected_id, 1}};
  std::vector<EnsembleMember> members = list_members(selection, candidates);
  for (std::size_t i = 0; i < members.size(); ++i) {
    const auto& split_models = selection.get_candidate(candidates[i].id).split_models;
    if (split && *split < split_models.size() && split_models[*split])
      members[i].models = {split_models[*split]};
    if (!split && !split_models.empty() && should_average_folds(evaluation.plan, rows.size()))
      members[i].models = collect_fold_models(members[i], split_models, evaluation);
  }
  if (members.size() > 1 || members[0].models.size() > 1)
    return fit_ensemble(std::move(members), evaluation.data, rows, evaluation.context);
  if (!members[0].models.empty()) return members[0].models[0];
  return members[0].learner->fit(evaluation.data, rows, members[0].params, evaluation.context);
}

}  // namespace foldwise
