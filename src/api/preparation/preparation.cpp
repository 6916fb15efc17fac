#include "api/preparation/preparation.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/preparation/calendar_time.h"
#include "api/preparation/columns.h"
#include "api/preparation/data_checks.h"
#include "api/preparation/missing_keys.h"
#include "api/preparation/scoring.h"
#include "api/preparation/split_override.h"
#include "api/preparation/target.h"
#include "core/interruption.h"

namespace foldwise {
namespace {

// --test-from measures forecasting performance, so cross-validation splits by time too.
void infer_time_split(const Table& table, Options& options) {
  SplitOptions& splits = options.splits;
  const bool is_unspecified = splits.fold_column.empty() && splits.group.empty() && !splits.shuffle &&
                              !splits.in_order && !splits.leave_one_out && splits.repeats.value_or(1) == 1;
  if (!options.test.from.empty() && is_unspecified)
    splits.time = resolve_time_column(table, options, "--test-from").name;
}

PreparedStudy split_and_make_plan(StudyDataset full_dataset, const Table& table, Options options,
                                  Diagnostics diagnostics) {
  TrainTestSplit train_test = split_train_test(std::move(full_dataset), table, options, diagnostics);
  options.test.table.reset();

  choose_positive_class(train_test.training.data, options.task);
  Scoring scoring = options.target.empty() ? Scoring() : choose_scoring(train_test.training.data, options);
  PlanWithSummary plan_with_summary = make_plan(train_test.training, options, diagnostics);
  return {std::make_shared<CrossValidationProblem>(
              CrossValidationProblem{std::move(options), std::move(train_test.training),
                                     std::move(plan_with_summary.plan), std::move(scoring)}),
          std::move(plan_with_summary.summary), std::move(train_test.test), std::move(diagnostics)};
}

PreparedStudy prepare_with_override(SplitOverride split_override, const RowDependence& dependence,
                                    const Table& table) {
  Diagnostics diagnostics;
  const SplitOptions& splits = split_override.options.splits;
  StudyDataset full_dataset = make_dataset_with_missing_keys(
      table, splits.time, splits.group, diagnostics,
      [&](const Table& filled) { return make_study_dataset(filled, split_override.options, diagnostics); });
  if (!split_override.groups.by_row.empty()) full_dataset.groups = std::move(split_override.groups);
  append_diagnostics(diagnostics, std::move(split_override.diagnostics));
  append_diagnostics(diagnostics,
                     {find_unhandled_dependence(dependence, full_dataset, split_override.options)});
  PreparedStudy preparation = split_and_make_plan(std::move(full_dataset), table,
                                                  std::move(split_override.options), std::move(diagnostics));
  if (!split_override.reason.empty()) {
    preparation.plan.is_automatic = true;
    preparation.plan.reason = std::move(split_override.reason);
  }
  return preparation;
}

// Overrides the split strategy for any detected row dependence, unless `options` specify one.
PreparedStudy prepare_with_split_detection(const Table& table, const Options& options) {
  Diagnostics diagnostics;
  StudyDataset full_dataset = make_study_dataset(table, options, diagnostics);
  const RowDependence dependence = find_dependence(full_dataset, table, options);
  if (std::optional<SplitOverride> split_override = choose_split_override(dependence, table, options)) {
    // Frees the dataset before it is rebuilt, to limit peak memory.
    full_dataset = {};
    try {
      return prepare_with_override(std::move(*split_override), dependence, table);
    } catch (const InputError& error) {
      // Such as many empty dates, or more --folds than groups. An error in the user's own options is thrown
      // again below.
      diagnostics = {.notes = {fmt::format("Could not choose a safer plan: {}", error.what())}};
      full_dataset = make_study_dataset(table, options, diagnostics);
    }
  }
  append_diagnostics(diagnostics, {find_unhandled_dependence(dependence, full_dataset, options)});
  return split_and_make_plan(std::move(full_dataset), table, options, std::move(diagnostics));
}

PreparedStudy prepare_and_check(const Table& input_table, Options options) {
  validate_split_options(options.splits);
  const std::optional<Table> extended_table = derive_time_column(input_table, options);
  const Table& table = extended_table ? *extended_table : input_table;
  infer_time_split(table, options);
  if (!options.checks) {
    Diagnostics diagnostics;
    StudyDataset full_dataset = make_study_dataset(table, options, diagnostics);
    return split_and_make_plan(std::move(full_dataset), table, std::move(options), std::move(diagnostics));
  }
  PreparedStudy preparation = prepare_with_split_detection(table, options);
  if (!options.target.empty()) {
    append_diagnostics(preparation.diagnostics, {run_data_checks(*preparation.problem, table)});
  } else if (options.splits.time.empty() && options.splits.group.empty() && !options.splits.shuffle) {
    preparation.diagnostics.notes.emplace_back(
        "Without --target, groups and dependence in time cannot be found. Name them with --group or --time.");
  }
  return preparation;
}

}  // namespace

PreparedStudy prepare_study(const Table& table, Options options, const RunControl& control) {
  PreparedStudy preparation;
  run_interruptibly(control.progress, [&] { preparation = prepare_and_check(table, std::move(options)); });
  preparation.problem->control = control;
  return preparation;
}

}  // namespace foldwise
