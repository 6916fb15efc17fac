#include "api/study.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/key_columns.h"
#include "api/preparation/data_checks.h"
#include "api/runner.h"
#include "api/selection/feature_selection.h"
#include "api/selection/high_dimension_correction.h"
#include "api/selection/selected_model.h"
#include "api/selection/shuffled_score.h"
#include "api/selection/threshold_selection.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/string_format.h"
#include "split/time_span.h"

namespace foldwise {
namespace {

void require_features(const StudyResult& result, const SearchPlan& search_plan, const Table& table) {
  const auto is_featureless = [](const ModelSearchSpec& model_spec) {
    return model_spec.learner->get_info().is_baseline;
  };
  if (result.get_schema().get_total_feature_count() > 0 ||
      std::ranges::all_of(search_plan.model_specs, is_featureless))
    return;
  throw InputError(result.table + " has no column left to predict from. " +
                   format_no_features_hint(result.diagnostics.findings, table));
}

// Lags would make `predict` depend on a data frame's index, which a caller who named no time does not expect.
void disable_lags_on_detected_index(const Table& table, const Options& user_options, StudyResult& result) {
  const Schema& schema = result.get_schema();
  const auto is_required_index = [&](const Column& column) {
    return column.is_index && (column.name == schema.time || column.name == schema.series.name);
  };
  if (!user_options.columns.lags || !user_options.splits.time.empty() ||
      !user_options.splits.horizon.empty() || schema.time.empty() ||
      std::ranges::none_of(table.columns, is_required_index))
    return;
  result.problem->options.columns.lags = false;
  result.diagnostics.notes.push_back(
      fmt::format("Added no lags, which would need the index of new rows. Name {} as the time to add them.",
                  quote_text(schema.time)));
}

// A forecast's test score is not comparable with its estimate if the test rows reach further ahead.
void add_test_horizon_note(const StudyDataset& test_dataset, StudyResult& result) {
  const std::optional<ForecastRange> range =
      result.fitted_model->model->get_input_requirements().forecast_range;
  if (!range || !test_dataset.has_time()) return;
  const double end = std::ranges::max(test_dataset.data.inputs.times);
  if (end <= range->validated_end) return;
  result.diagnostics.notes.push_back(fmt::format(
      "The holdout test rows are up to {} ahead, which is further than cross-validation measured. The "
      "model's "
      "history ends before them: to forecast from the latest rows, fit it again without a test set.",
      format_duration(end - range->history_end, test_dataset.has_dates)));
}

void evaluate_on_test_set(HoldoutTestSet test, StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const HoldoutTestSet::Evaluation test_evaluation =
      std::move(test).evaluate_model(*result.fitted_model, problem.options);
  result.test = test_evaluation.score;
  add_test_horizon_note(test_evaluation.dataset, result);
  if (result.threshold)
    result.diagnostics.notes.push_back(
        describe_test_rates(*result.fitted_model, test_evaluation.dataset, problem.options));
  if (problem.options.checks)
    std::ranges::move(check_test_rows(problem.dataset, test_evaluation.dataset),
                      std::back_inserter(result.diagnostics.findings));
}

// Computes the nested estimate, the threshold, the optional outputs and the test score.
void run_post_selection(const SearchPlan& search_plan, std::optional<HoldoutTestSet> test,
                        StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const Options& options = problem.options;
  result.nested = options.nested ? run_nested_cv(problem, search_plan)
                                 : run_nested_cv_if_needed(problem, search_plan, result.selection);
  if (result.nested) apply_nested_estimate(*result.nested, problem, result.selection);
  apply_high_dimension_correction(problem, result.selection);
  select_threshold(result);
  if (auto finding = options.checks ? check_extrapolation(problem, result.selection) : std::nullopt)
    result.diagnostics.findings.push_back(std::move(*finding));
  add_feature_selection(result);
  OptionalOutputs outputs = options.extras;
  outputs.fitted_model = outputs.fitted_model || test;
  add_optional_outputs(outputs, result);
  if (result.plan.is_automatic) add_shuffled_score(search_plan, result);
  if (test) evaluate_on_test_set(std::move(*test), result);
}

StudyResult select_model(Command command, const Table& table, Options options, const RunControl& control) {
  resolve_threshold_goal(options.task);
  return run_study(command, table, options, [&](StudyResult& result) {
    std::optional<HoldoutTestSet> test = move_into_result(prepare_study(table, options, control), result);
    result.key_columns = std::make_shared<const KeyColumns>(collect_key_columns(
        table, resolve_column_names(table, options.columns.identifiers), result.get_schema()));
    disable_lags_on_detected_index(table, options, result);
    EvaluationContext evaluation = result.problem->get_evaluation_context();
    evaluation.training_scores = options.extras.training_scores;
    evaluation.keeps_predictions = options.extras.out_of_fold || options.task.threshold_goal;
    SearchPlan search_plan =
        make_search_plan(result.problem->options, evaluation, result.problem->dataset.has_dates);
    result.diagnostics.notes.append_range(search_plan.notes);
    require_features(result, search_plan, table);
    for (ModelSearchSpec& model_spec : search_plan.model_specs)
      model_spec.space.check_boundaries = command == Command::tune;

    run_model_selection(search_plan, evaluation, result);
    if (command == Command::tune)
      result.validation_curves =
          compute_validation_curves(result.selection, evaluation.scoring.get_primary_metric());
    try {
      if (result.selection.interrupted) return;
      run_interruptibly(control.progress, [&] { run_post_selection(search_plan, std::move(test), result); });
    } catch (const Interrupted&) {
      result.selection.interrupted = true;
    }
  });
}

}  // namespace

StudyResult run_compare(const Table& table, Options options, const RunControl& control) {
  if (std::erase_if(options.models, is_ensemble_spec) > 0) {
    if (options.ensemble == false)
      throw InputError("--model ensemble and --no-ensemble cannot be used together. Choose one.");
    options.ensemble = true;
  }
  if (options.preset && !options.models.empty())
    throw InputError("--preset chooses the models, so it cannot be used with --model. Choose one.");
  if (options.models.empty()) {
    options.preset = options.preset.value_or(Preset::balanced);
    options.ensemble = options.ensemble.value_or(true);
  }
  return select_model(Command::compare, table, std::move(options), control);
}

StudyResult run_tune(const Table& table, Options options, const RunControl& control) {
  if (options.models.empty())
    throw InputError("tune needs a --model, such as ridge or knn:n_neighbors=1..50.");
  options.extras.training_scores = true;
  options.extras.fitted_model = true;
  return select_model(Command::tune, table, std::move(options), control);
}

StudyResult run_check(const Table& table, Options options, const RunControl& control) {
  options.preset = options.preset.value_or(Preset::balanced);
  resolve_threshold_goal(options.task);
  return run_study(Command::check, table, options, [&](StudyResult& result) {
    move_into_result(prepare_study(table, options, control), result);
  });
}

PreparedStudy prepare_splits(const Table& table, Options options, const RunControl& control) {
  PreparedStudy preparation;
  run_with_threads(options.threads, [&] { preparation = prepare_study(table, std::move(options), control); });
  return preparation;
}

}  // namespace foldwise
