#include "api/runner.h"

#include <fmt/core.h>

#include <chrono>
#include <map>
#include <tuple>

#include "api/explanation/effects.h"
#include "api/explanation/error_analysis.h"
#include "api/preparation/columns.h"
#include "api/selection/memory_check.h"
#include "api/selection/text_terms.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

// A sentence for each cause, prefixed by the models that failed with it.
std::string format_failure_causes(const ModelSelectionResult& selection) {
  std::map<std::string, std::vector<std::string>> models_by_cause;
  for (const ModelResult& model : selection.models)
    models_by_cause[model.failure].push_back(model.get_learner_info().name);
  std::string causes;
  for (const auto& [cause, names] : models_by_cause)
    causes += fmt::format(" {}: {}.", format_list(names), cause);
  return causes;
}

void analyze_errors(const Table& table, StudyResult& result) {
  if (result.selection.interrupted || result.command == Command::curve) return;
  try {
    run_interruptibly(result.problem->control.progress, [&] { add_error_analysis(table, result); });
  } catch (const Interrupted&) {
    result.selection.interrupted = true;
  }
}

// Without --threads, uses fewer threads if the sweeps of all would not fit. The result is the same.
ModelSelectionResult select_within_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                                          const Options& options) {
  const std::size_t thread_count =
      options.threads == 0
          ? limit_threads_to_memory(search_plan, evaluation, options.search, get_thread_count())
          : get_thread_count();
  if (thread_count == get_thread_count()) return select_best_model(search_plan, evaluation);
  ModelSelectionResult selection;
  run_with_threads(thread_count, [&] { selection = select_best_model(search_plan, evaluation); });
  return selection;
}

void add_importance_and_effects(StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const std::vector<HeldOutSample> samples = fit_held_out_samples(problem, result.selection);
  std::vector<FeatureImportance> importance = compute_feature_importance(problem, result.selection, samples);
  // The effects of a model without signal are noise.
  if (!importance.empty() && has_signal(result.selection))
    result.effects = std::make_shared<FeatureEffects>(
        compute_feature_effects(problem, result.selection, samples, importance));
  result.importance = std::move(importance);
}

}  // namespace

StudyResult run_study(Command command, const Table& table, const Options& options,
                      FunctionRef<void(StudyResult&)> work) {
  if (options.target.empty())
    throw InputError(fmt::format("{} needs --target: the column to predict.", get_name(command)));
  // Rejects an unknown column before the run, not after it.
  std::ignore = resolve_columns(table, options.segment_columns);
  const auto start = std::chrono::steady_clock::now();
  StudyResult result{.command = command, .table = table.name, .reading = table.read_summary};
  run_with_threads(options.threads, [&] {
    work(result);
    analyze_errors(table, result);
  });
  result.problem->control = {};
  result.seconds.validate = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

std::optional<HoldoutTestSet> move_into_result(PreparedStudy preparation, StudyResult& result) {
  result.problem = std::move(preparation.problem);
  result.plan = std::move(preparation.plan);
  result.diagnostics = std::move(preparation.diagnostics);
  return std::move(preparation.test);
}

void run_model_selection(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                         StudyResult& result) {
  const Options& options = result.problem->options;
  require_memory(search_plan, evaluation, options.search);
  if (options.extras.fitted_model)
    require_refit_memory(search_plan, evaluation, options.search, get_refit_rows(*result.problem));
  if (Progress* progress = evaluation.context.progress) {
    const double run_count = 1 + (options.nested ? evaluation.plan.get_split_count() : 0);
    for (const ModelSearchSpec& model_spec : search_plan.model_specs)
      progress->add_expected_work(model_spec.estimated_seconds * run_count);
  }
  result.skipped_models = search_plan.skipped_models;
  EvaluationContext search_evaluation = evaluation;
  search_evaluation.keeps_predictions = evaluation.keeps_predictions || needs_error_analysis(*result.problem);
  ModelSelectionResult& selection = result.selection =
      select_within_memory(search_plan, search_evaluation, options);
  if (!selection.selected_id) {
    if (selection.interrupted) throw Interrupted();
    throw InputError("no model could be scored." + format_failure_causes(selection));
  }
  estimate_selection_uncertainty(selection, search_plan, evaluation);
  if (!selection.interrupted) result.text_terms = rank_text_terms(*result.problem, result.diagnostics);
  if (result.get_schema().classes.size() == 2)
    result.decision_metrics = compute_decision_metrics(*result.problem, selection);
}

void add_optional_outputs(const OptionalOutputs& outputs, StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  if (!selection.selected_id) return;
  const CrossValidationProblem& problem = *result.problem;
  if (outputs.out_of_fold && !result.out_of_fold) {
    result.out_of_fold = predict_out_of_fold(problem, selection);
    add_error_summary(*result.out_of_fold, result);
  }
  if (result.command == Command::score) return;
  if (outputs.importance && result.importance.empty()) add_importance_and_effects(result);
  if (outputs.fitted_model && !result.fitted_model)
    result.fitted_model = refit_selected_model(problem, selection);
}

}  // namespace foldwise
