// Cross-validates every model on the same splits, selects the best, and estimates the uncertainty of its
// score.
#pragma once

#include <optional>
#include <vector>

#include "api/selection/search_plan.h"
#include "inference/comparison.h"
#include "inference/estimate.h"

namespace foldwise {

struct DecisionRule;

struct ModelResult : ModelSearchResult {
  // For this model's best candidate. Absent for the selected model and for a failed one.
  std::optional<ScoreDifference> difference_from_selected;
};

// A candidate of one of ModelSelectionResult::models.
struct CandidateId {
  std::size_t model_index = 0;
  std::size_t candidate_index = 0;

  friend bool operator==(const CandidateId&, const CandidateId&) = default;
};

struct WeightedCandidate {
  CandidateId id;
  double weight = 0;
};

struct ModelSelectionResult {
  // In the order in which they were requested.
  std::vector<ModelResult> models;
  // Baselines that were scored for reference only.
  std::vector<ModelResult> references;
  // Absent if every candidate failed, or none had finished when the run was interrupted.
  std::optional<CandidateId> selected_id;
  // Of the ensemble, heaviest first. If there are any, the ensemble is the last of `models`.
  std::vector<WeightedCandidate> ensemble_members;
  // The best candidate that is not the ensemble.
  CandidateId best_single_id;
  // The simplest candidate within one standard error of the best.
  CandidateId one_se_id;
  double standard_error = missing;
  Estimate estimate;
  // Whether the selected model's interval excludes the chance score.
  bool exceeds_chance = false;
  ComparisonSettings comparison;
  bool interrupted = false;
  // The threshold and calibration that a ThresholdGoal chose for the selected model. Otherwise null.
  std::shared_ptr<const DecisionRule> decision_rule;

  [[nodiscard]] const Candidate& get_candidate(CandidateId candidate_id) const {
    return models[candidate_id.model_index].candidates[candidate_id.candidate_index];
  }
  [[nodiscard]] const ModelResult& get_selected_model() const { return models[selected_id->model_index]; }
  [[nodiscard]] const Candidate& get_selected_candidate() const { return get_candidate(*selected_id); }
  [[nodiscard]] bool is_ensemble_selected() const {
    return !ensemble_members.empty() && selected_id->model_index + 1 == models.size();
  }
};

// Scores `search_plan.model_specs` and selects the best. An interruption keeps the models that had finished.
[[nodiscard]] ModelSelectionResult select_best_model(const SearchPlan& search_plan,
                                                     const EvaluationContext& evaluation);

// Scores the references, and adds the estimate and each model's difference from the selected model.
void estimate_selection_uncertainty(ModelSelectionResult& selection, const SearchPlan& search_plan,
                                    const EvaluationContext& evaluation);

// Sets each model's difference from the selected model.
void compare_with_selected(ModelSelectionResult& selection, const ConfiguredMetric& primary_metric);

// Whether the selected model was chosen from several candidates, and its score can be optimistic by chance.
[[nodiscard]] bool has_selection_bias(const ModelSelectionResult& selection);

// The best baseline, among the models or the references, that is not clearly worse than the selected model.
[[nodiscard]] const ModelResult* find_competitive_baseline(const ModelSelectionResult& selection);

// Whether the selected model is clearly better than chance and than every baseline.
[[nodiscard]] inline bool has_signal(const ModelSelectionResult& selection) {
  return selection.exceeds_chance && find_competitive_baseline(selection) == nullptr;
}

// The selected candidate's held-out predictions: those that were retained, or else from a new sweep.
[[nodiscard]] std::shared_ptr<const SplitPredictions> get_selected_predictions(
    const ModelSelectionResult& selection, const EvaluationContext& evaluation);

}  // namespace foldwise
