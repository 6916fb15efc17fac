#include "api/selection/model_selection.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/selection/ensemble.h"
#include "core/interruption.h"
#include "inference/average_precision.h"
#include "inference/refit_variance.h"
#include "inference/selection_bias.h"
#include "learners/registry.h"
#include "model_selection/candidate_selection.h"

namespace foldwise {
namespace {

// Every candidate that is selectable: simpler models first, and within a model simpler candidates first.
std::vector<CandidateId> sort_by_complexity(const ModelSelectionResult& selection) {
  std::vector<std::size_t> models = make_indices<std::size_t>(selection.models.size());
  std::ranges::stable_sort(models, {}, [&](std::size_t model) {
    return get_simplicity_rank(selection.models[model].get_learner_info());
  });
  std::vector<CandidateId> candidate_ids;
  for (const std::size_t model : models) {
    const ModelResult& model_result = selection.models[model];
    for (const std::size_t candidate :
         sort_by_complexity(model_result.get_learner_info(), model_result.candidates))
      candidate_ids.push_back({model, candidate});
  }
  return candidate_ids;
}

double get_selection_tolerance(const ModelSelectionResult& selection, SelectionRule selection_rule) {
  return selection_rule == SelectionRule::one_se ? selection.standard_error : 0;
}

void apply_selection_rule(ModelSelectionResult& selection, SelectionRule selection_rule,
                          const ConfiguredMetric& primary_metric) {
  const std::vector<CandidateId> candidate_ids = sort_by_complexity(selection);
  if (candidate_ids.empty()) return;
  std::vector<double> scores;
  scores.reserve(candidate_ids.size());
  for (const CandidateId candidate_id : candidate_ids)
    scores.push_back(selection.get_candidate(candidate_id).get_score());
  const CandidateId best = candidate_ids[*find_first_near_best(primary_metric, scores)];
  selection.standard_error =
      compute_standard_error(primary_metric, selection.get_candidate(best).cluster_sums);
  selection.one_se_id =
      candidate_ids[*find_first_near_best(primary_metric, scores, selection.standard_error)];
  selection.selected_id = selection_rule == SelectionRule::one_se ? selection.one_se_id : best;
}

double estimate_selection_optimism(const ModelSelectionResult& selection,
                                   const ConfiguredMetric& primary_metric, SelectionRule selection_rule,
                                   std::uint64_t seed) {
  if (!has_selection_bias(selection)) return 0;
  const std::vector<CandidateId> candidate_ids = sort_by_complexity(selection);
  std::vector<ConstMatrixView> candidate_sums;
  candidate_sums.reserve(candidate_ids.size());
  for (const CandidateId candidate_id : candidate_ids)
    candidate_sums.push_back(selection.get_candidate(candidate_id).cluster_sums);
  const std::size_t selected =
      std::ranges::find(candidate_ids, *selection.selected_id) - candidate_ids.begin();
  return estimate_optimism(
      primary_metric, {candidate_sums, selected, get_selection_tolerance(selection, selection_rule)}, seed);
}

// Measured where that is cheap: on a small table, for a learner and a metric whose cost is known.
double observe_refit_deviation(const ModelSelectionResult& selection, const EvaluationContext& evaluation) {
  constexpr std::size_t max_row_count = 2000;
  constexpr std::size_t max_split_count = 15;
  constexpr double max_work_seconds = 0.05;
  const SplitPlan& plan = evaluation.plan;
  // Forecasts differ by their periods, which the resampling clusters already capture.
  if (plan.is_leave_one_out() || plan.get_split_count() < 2 || plan.get_kind() == PlanKind::time) return 0;
  const Learner& learner = *selection.get_selected_model().learner;
  const Candidate& selected = selection.get_selected_candidate();
  const ConfiguredMetric primary_metric = evaluation.scoring.get_primary_metric();
  const double inferred = infer_refit_deviation(selected, primary_metric, plan);
  if (evaluation.data.get_row_count() > max_row_count) return inferred;
  const std::size_t split_count = std::min(max_split_count, plan.get_split_count());
  if (!selected.training.empty()) return compute_refit_deviation(selected, plan, split_count);
  if (selection.interrupted || primary_metric.metric->custom_metric != nullptr ||
      learner.get_info().is_external)
    return inferred;
  const double work = learner.estimate_cost(evaluation.data, plan, {&selected.params, 1}).seconds *
                      split_count / plan.get_split_count();
  if (work > max_work_seconds) return inferred;
  return measure_refit_deviation(learner, selected.params, evaluation, split_count);
}

// A single tree also varies in leaves that fit its own rows perfectly, where no score on those rows can show
// it. In simulation that part is about as large as the sampling error.
double estimate_refit_deviation(const ModelSelectionResult& selection, const EvaluationContext& evaluation) {
  constexpr double unstable_standard_errors = 1.3;
  const double observed = observe_refit_deviation(selection, evaluation);
  if (!selection.get_selected_model().get_learner_info().is_unstable || evaluation.plan.get_split_count() < 2)
    return observed;
  return std::hypot(observed, std::fmax(0.0, unstable_standard_errors * selection.standard_error));
}

void run_model_searches(std::span<const ModelSearchSpec> model_specs, const SchedulerOptions& options,
                        const EvaluationContext& evaluation, std::vector<ModelResult>& model_results,
                        bool& interrupted) {
  SearchScheduler scheduler(model_specs, options, evaluation);
  try {
    run_interruptibly(evaluation.context.progress, [&] { scheduler.run(); });
  } catch (const Interrupted&) {
    interrupted = true;
  }
  for (ModelSearchResult& result : scheduler.release_results()) model_results.push_back({std::move(result)});
}

// The bootstrap sees the ensemble as one candidate, although each member is the best of its own model's.
double estimate_member_optimism(const ModelSelectionResult& selection, const ConfiguredMetric& primary_metric,
                                std::uint64_t seed) {
  double optimism = 0;
  for (const auto& [id, weight] : selection.ensemble_members) {
    const std::vector<Candidate>& candidates = selection.models[id.model_index].candidates;
    std::vector<ConstMatrixView> candidate_sums = {candidates[id.candidate_index].cluster_sums};
    for (const Candidate& other : candidates) {
      if (other.is_selectable() && &other != &candidates[id.candidate_index])
        candidate_sums.push_back(other.cluster_sums);
    }
    optimism += weight * estimate_optimism(primary_metric, {candidate_sums, 0, 0}, seed);
  }
  return optimism;
}

}  // namespace

ModelSelectionResult select_best_model(const SearchPlan& search_plan, const EvaluationContext& evaluation) {
  ModelSelectionResult selection;
  const SchedulerOptions& options = search_plan.scheduler_options;
  const ConfiguredMetric primary_metric = evaluation.scoring.get_primary_metric();
  EvaluationContext with_predictions = evaluation;
  with_predictions.keeps_predictions = evaluation.keeps_predictions || options.builds_ensemble;
  run_model_searches(search_plan.model_specs, options, with_predictions, selection.models,
                     selection.interrupted);
  apply_selection_rule(selection, SelectionRule::best, primary_metric);
  if (!selection.selected_id) return selection;
  selection.best_single_id = *selection.selected_id;
  if (options.builds_ensemble && !selection.interrupted) add_ensemble(selection, evaluation);
  apply_selection_rule(selection, options.search.selection_rule, primary_metric);
  return selection;
}

void estimate_selection_uncertainty(ModelSelectionResult& selection, const SearchPlan& search_plan,
                                    const EvaluationContext& evaluation) {
  if (!selection.selected_id) return;
  run_model_searches(search_plan.references, {}, evaluation, selection.references, selection.interrupted);

  const ConfiguredMetric primary_metric = evaluation.scoring.get_primary_metric();
  const Candidate& selected = selection.get_selected_candidate();
  const Metric& metric = *primary_metric.metric;
  SamplingDesign design = describe_sampling(evaluation.data, evaluation.plan);
  design.refit_deviation = estimate_refit_deviation(selection, evaluation);
  Estimate uncorrected = estimate_score(primary_metric, selected.cluster_sums, selected.get_score(), design);
  selection.comparison = {.overlap_factor = design.overlap_factor,
                          .optimism = estimate_selection_optimism(
                              selection, primary_metric, search_plan.scheduler_options.search.selection_rule,
                              evaluation.context.seed),
                          .equivalence_margin = get_margin_of_error(metric, uncorrected)};
  if (selection.is_ensemble_selected()) {
    selection.comparison.optimism =
        std::max(selection.comparison.optimism,
                 estimate_member_optimism(selection, primary_metric, evaluation.context.seed));
  }
  if (needs_merged_ranking(primary_metric, evaluation.plan, design) && !selection.interrupted) {
    try {
      uncorrected = estimate_average_precision(primary_metric, evaluation.data, evaluation.plan,
                                               *get_selected_predictions(selection, evaluation), design);
    } catch (const Interrupted&) {
      selection.interrupted = true;
    }
  }
  selection.estimate = subtract_optimism(metric, uncorrected, selection.comparison.optimism);
  selection.exceeds_chance = exceeds_chance(metric, selection.estimate);
  compare_with_selected(selection, primary_metric);
}

void compare_with_selected(ModelSelectionResult& selection, const ConfiguredMetric& primary_metric) {
  // Small splits raise the average precision of any ranking, but not that of a constant prediction.
  const double total_bias = primary_metric.metric->statistic == MetricStatistic::average_precision
                                ? selection.get_selected_candidate().get_score() - selection.estimate.value
                                : selection.estimate.optimism;
  for (std::vector<ModelResult>* model_results : {&selection.models, &selection.references}) {
    for (ModelResult& model_result : *model_results) {
      if (!model_result.best_index || &model_result == &selection.get_selected_model()) continue;
      ComparisonSettings settings = selection.comparison;
      // Other models have selection bias too, as the best of their grids. A baseline has none, so the
      // comparison with it subtracts `total_bias` in full.
      if (model_result.get_learner_info().is_baseline)
        settings.optimism = std::max(settings.optimism, total_bias);
      model_result.difference_from_selected = compare_candidates(
          primary_metric, selection.get_selected_candidate(), model_result.get_best_candidate(), settings);
    }
  }
}

std::shared_ptr<const SplitPredictions> get_selected_predictions(const ModelSelectionResult& selection,
                                                                 const EvaluationContext& evaluation) {
  const Candidate& selected = selection.get_selected_candidate();
  if (selected.predictions) return selected.predictions;
  return std::make_shared<SplitPredictions>(
      predict_splits(*selection.get_selected_model().learner, selected.params, evaluation));
}

bool has_selection_bias(const ModelSelectionResult& selection) {
  const ModelResult& model = selection.get_selected_model();
  if (model.candidates.size() > 1) return true;
  return selection.models.size() > 1 && !model.get_learner_info().is_baseline;
}

const ModelResult* find_competitive_baseline(const ModelSelectionResult& selection) {
  if (selection.get_selected_model().get_learner_info().is_baseline) return &selection.get_selected_model();
  const ModelResult* best = nullptr;
  for (const std::vector<ModelResult>* model_results : {&selection.models, &selection.references}) {
    for (const ModelResult& model_result : *model_results) {
      const std::optional<ScoreDifference>& difference = model_result.difference_from_selected;
      if (!model_result.get_learner_info().is_baseline || !difference || difference->is_worse()) continue;
      if (best == nullptr || difference->score_gap < best->difference_from_selected->score_gap)
        best = &model_result;
    }
  }
  return best;
}

}  // namespace foldwise
