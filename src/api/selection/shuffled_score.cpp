#include "api/selection/shuffled_score.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"

namespace foldwise {
namespace {

constexpr std::size_t fold_count = 10;
constexpr std::size_t large_table_rows = 50'000;
// For each of the two candidates: the budget is this fraction of the run's cost, and at least
// `min_budget_seconds`.
constexpr double budget_fraction = 0.07;
constexpr double min_budget_seconds = 0.08;

// Beside a plan by time, each split trains on as many rows as that plan's do, so that only the shuffling
// differs.
SplitPlan make_shuffled_plan(const CrossValidationProblem& problem) {
  const std::size_t row_count = problem.dataset.get_row_count();
  // Stratification reduces variance on a small table, and only costs time on a large one.
  FoldConstraints constraints = row_count < large_table_rows
                                    ? make_fold_constraints(problem.dataset, problem.options, fold_count)
                                    : FoldConstraints{.strata = {std::vector<std::uint32_t>(row_count, 0), 1},
                                                      .seed = problem.options.seed};
  constraints.groups = {};
  if (!problem.dataset.has_time()) return make_kfold_plan(constraints, std::min(fold_count, row_count), 1);
  return make_holdout_plan(constraints, 1 - problem.plan.get_mean_training_size() / row_count,
                           row_count < large_table_rows ? fold_count / 2 : 1);
}

double compute_shuffled_score(const ModelResult& model, const Params& params, const SplitPlan& plan,
                              double budget, const CrossValidationProblem& problem) {
  const EvaluationContext evaluation{problem.dataset.data, plan, problem.scoring, problem.get_context()};
  const double work = model.learner->estimate_cost(evaluation.data, plan, {&params, 1}).seconds;
  const auto split_count =
      static_cast<std::size_t>(std::clamp(budget / (work + 1e-9), 0.0, 1.0) * plan.get_split_count());
  CrossValidator validator(*model.learner, evaluation);
  validator.run_splits(validator.add_candidates({&params, 1}),
                       make_indices<std::size_t>(std::max<std::size_t>(1, split_count)));
  const Candidate& candidate = validator.get_candidates().front();
  return candidate.failure.empty() ? candidate.get_score() : missing;
}

// The model with the highest capacity to memorize rows. Null if the run has none.
const ModelResult* find_most_flexible_model(const ModelSelectionResult& selection) {
  const auto get_rank = [](const ModelResult& model) {
    return model.best_index ? model.get_learner_info().memorization_rank : 0;
  };
  const ModelResult& model = *std::ranges::max_element(selection.models, {}, get_rank);
  return get_rank(model) > 0 ? &model : nullptr;
}

const Candidate& find_most_complex_candidate(const ModelResult& model) {
  const Candidate* chosen = &model.get_best_candidate();
  for (const Candidate& candidate : model.candidates) {
    if (candidate.is_selectable() &&
        is_simpler(model.get_learner_info().parameters, chosen->params, candidate.params))
      chosen = &candidate;
  }
  return *chosen;
}

}  // namespace

void add_shuffled_score(const SearchPlan& search_plan, StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const ModelSelectionResult& selection = result.selection;
  const SplitPlan plan = make_shuffled_plan(problem);
  double work = 0;
  for (const ModelSearchSpec& model_spec : search_plan.model_specs) work += model_spec.estimated_seconds;
  const double budget = std::max(min_budget_seconds, budget_fraction * work);

  const Candidate& selected = selection.get_selected_candidate();
  double best =
      compute_shuffled_score(selection.get_selected_model(), selected.params, plan, budget, problem);
  if (std::isnan(best)) {
    best = selected.get_score();
  } else {
    result.plan.shuffled_score = best;
  }

  const ModelResult* flexible = find_most_flexible_model(selection);
  if (flexible != nullptr && &find_most_complex_candidate(*flexible) != &selected) {
    const Candidate& other_candidate = find_most_complex_candidate(*flexible);
    const double score = compute_shuffled_score(*flexible, other_candidate.params, plan, budget, problem);
    if (result.get_primary_metric().compute_gain(score, best) > 2 * selection.standard_error &&
        result.get_primary_metric().compute_gain(score, selected.get_score()) >
            4 * selection.standard_error) {
      best = score;
      // A baseline that looks back in time gains nothing from shuffling, and its score would only distract.
      const LearnerInfo& selected_info = selection.get_selected_model().get_learner_info();
      if (selected_info.is_baseline && selected_info.needs_time) result.plan.shuffled_score.reset();
      result.plan.reason += fmt::format(
          " Shuffled folds would prefer a large {} model, with {} {}: far too good, since it scores {} here.",
          flexible->get_learner_info().name, result.get_primary_metric().name, format_significant(score),
          format_significant(other_candidate.get_score()));
    }
  }
  const auto cause = std::ranges::find_if(result.diagnostics.findings, [&](const Finding& finding) {
    return finding.serious && finding.column == result.plan.column;
  });
  if (cause != result.diagnostics.findings.end()) cause->figures.emplace_back("shuffled_score", best);
}

}  // namespace foldwise
