#include "api/apply.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "api/interval_calibration.h"
#include "api/key_columns.h"
#include "api/model_inputs.h"
#include "api/preparation/calendar_time.h"
#include "api/preparation/columns.h"
#include "api/preparation/formats.h"
#include "api/preparation/training_overlap.h"
#include "api/runner.h"
#include "api/selection/search_plan.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "data/input_blocks.h"
#include "io/conform.h"
#include "serialization/format_record.h"
#include "serialization/interval_record.h"

namespace foldwise {
namespace {

std::vector<double> predict_all_rows(const FittedModel& fitted_model, const Inputs& inputs,
                                     Progress* progress) {
  std::vector<double> values;
  run_interruptibly(progress, [&] {
    values = predict_rows(*fitted_model.model, inputs, make_indices(inputs.get_row_count()),
                          fitted_model.schema.get_output_count());
  });
  return values;
}

// The features, time and series that the model reads.
Schema get_input_schema(const FittedModel& fitted_model) {
  Schema schema = fitted_model.schema;
  const LearnerInfo& learner_info = fitted_model.learner->get_info();
  // For most models, time only decided the splits.
  if (!reads_time(fitted_model)) {
    schema.time.clear();
    schema.series = {};
  }
  if (learner_info.is_baseline) {
    schema.numeric_features.clear();
    schema.categorical_features.clear();
  }
  return schema;
}

// Only the columns that `format` describes. The others may be large, as identifiers and free text are.
Table select_columns(const Table& table, const TableFormat& format) {
  Table selection{.name = table.name, .lines = table.lines, .header_hint = table.header_hint};
  for (const std::optional<std::size_t> index : match_columns(format, table.columns)) {
    if (index) selection.columns.push_back(table.columns[*index]);
  }
  return selection;
}

// A column that was constant in training has no effect on predictions, so `table` may omit it.
void add_constant_columns(const TableFormat& format, std::size_t row_count, Table& table) {
  const ColumnsByName columns_by_name(table);
  std::vector<Column> columns;
  for (const ColumnFormat& expected : format.columns) {
    if (std::isnan(expected.constant) || columns_by_name.find(expected.name) != nullptr) continue;
    columns.push_back(expected.kind == ColumnKind::category
                          ? Column::from_texts(expected.name, std::vector(row_count, expected.levels.front()))
                          : Column::from_numbers(expected.name, std::vector(row_count, expected.constant)));
  }
  table.columns.append_range(columns | std::views::as_rvalue);
}

// A row whose values are all missing gets the table's latest time, and is predicted like any other.
void impute_times(const Table& new_table, const std::string& name, Table& table) {
  Column& times = table.columns[table.get_column_index(name)];
  std::vector<double> values = gather_elements(require_numeric_column(table, name, "a time").numbers,
                                               make_indices(table.get_row_count()));
  const double latest =
      std::ranges::fold_left(values, missing, [](double a, double b) { return std::fmax(a, b); });
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (std::ranges::all_of(new_table.columns, [&](const Column& column) { return column.is_missing(row); }))
      values[row] = std::isnan(latest) ? 0 : latest;
  }
  times.numbers = NumericArray::from_buffer(Buffer<double>{values.begin(), values.end()});
}

// The columns of `new_table` that `schema` reads, in the training table's names, types and units.
Table conform_new_table(const Schema& schema, const TableFormat& format, const Table& new_table,
                        std::vector<std::string>& notes) {
  std::vector<std::string> used_names = get_source_columns(schema);
  used_names.append_range(std::array{schema.time, schema.series.name});
  Table table =
      conform_table(select_columns(new_table, format), format, used_names, UnseenColumns::reject, notes);
  if (auto extended = add_derived_date(new_table, schema.time))
    table.columns.push_back(std::move(extended->columns.back()));
  const std::size_t row_count = new_table.get_row_count();
  if (!schema.time.empty() && ColumnsByName(table).find(schema.time) != nullptr)
    impute_times(new_table, schema.time, table);
  add_constant_columns(format, row_count, table);
  require_columns(schema, table);
  if (!schema.time.empty())
    require_non_missing(table, table.get_column(schema.time), make_indices(row_count), "time");
  return table;
}

// Without a row-major copy of the whole table.
std::vector<double> predict_blocks(const FittedModel& fitted_model, const Schema& schema,
                                   const Table& table) {
  constexpr std::size_t block_rows = 1024;
  const std::size_t output_count = schema.get_output_count();
  std::vector<double> values(table.get_row_count() * output_count);
  const std::vector<Row> rows = make_indices(std::min(block_rows, table.get_row_count()));
  visit_input_blocks(schema, table, block_rows, [&](std::size_t first_row, const Inputs& inputs) {
    const std::size_t count = inputs.get_row_count();
    fitted_model.model->predict(inputs, Rows(rows).first(count),
                                std::span(values).subspan(first_row * output_count, count * output_count));
  });
  return values;
}

// Intervals may depend on a time or a series that the model itself does not read.
void add_interval_inputs(const SavedModel& saved_model, const Table& new_table, Schema& schema) {
  if (!saved_model.interval_calibration) {
    throw InputError(
        "this model holds no held-out residuals, which prediction intervals need. Fit and save it again with "
        "this version of foldwise.");
  }
  const Schema& training_schema = saved_model.fitted.schema;
  const ErrorScale& error_scale = saved_model.interval_calibration->predictor.get_error_scale();
  if (error_scale.reads_series()) schema.series = training_schema.series;
  if (error_scale.reads_series() || error_scale.reads_lead_time() ||
      find_named_column(new_table, training_schema.time) != nullptr)
    schema.time = training_schema.time;
}

void add_intervals(const SavedModel& saved_model, const Inputs& inputs, double level,
                   TablePredictions& predictions) {
  // Months and quarters differ in length.
  constexpr double horizon_tolerance = 1.1;
  const auto& [predictor, forecast_origin, max_lead_time] = *saved_model.interval_calibration;
  std::vector<double> lead_times(std::from_range, inputs.times);
  for (double& time : lead_times) time -= forecast_origin;
  const auto is_beyond_horizon = [&](double lead_time) {
    return lead_time > horizon_tolerance * max_lead_time;
  };
  if (const std::size_t count = std::ranges::count_if(lead_times, is_beyond_horizon); count > 0) {
    predictions.notes.push_back(fmt::format(
        "Coverage may be too low for {} further ahead than cross-validation measured. Train with a longer "
        "horizon.",
        format_count(count, "row")));
  }
  const MetricContext& metric_context = saved_model.fitted.configured_metric.context;
  if (metric_context.class_count > 0) {
    predictions.set_members = predictor.predict_sets(predictions.values, metric_context, level);
    return;
  }
  const std::vector<Row> rows = make_indices(inputs.get_row_count());
  predictions.intervals = predictor.predict_intervals({inputs, rows, predictions.values, lead_times}, level);
}

// An external estimator's retained predictions may be the labels that its metric read.
bool has_held_out_predictions(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  return selection.selected_id &&
         (result.out_of_fold || (selection.get_selected_candidate().predictions &&
                                 !selection.get_selected_model().get_learner_info().is_external));
}

Role choose_target_role(const Options& options) {
  if (options.task.kind) return options.task.kind == Task::classification ? Role::label : Role::value;
  return requests_classifier(options) ? Role::classifier_target : Role::target;
}

CrossValidationProblem make_test_problem(const SavedModel& saved_model, const Table& new_table,
                                         Options options, Diagnostics& diagnostics) {
  Table table =
      conform_for_scoring(new_table, *get_table_format(saved_model), UnseenColumns::reject, diagnostics);
  Schema schema = saved_model.fitted.schema;
  if (auto extended = add_derived_date(table, schema.time)) table = std::move(*extended);
  if (!options.splits.time.empty()) schema.time = resolve_column_name(table, options.splits.time);
  const bool lacks_time = !schema.time.empty() && ColumnsByName(table).find(schema.time) == nullptr;
  if (lacks_time && !reads_time(saved_model.fitted)) {
    diagnostics.notes.push_back(
        fmt::format("Scored without times: training took them from {}, which {} lacks.",
                    quote_text(schema.time), table.name));
    schema.time.clear();
    schema.series = {};
  }
  // A column that the user names must exist.
  const auto choose_column_name = [&](const std::string& reference, const std::string& training_name) {
    return reference.empty() ? training_name : resolve_column_name(table, reference);
  };
  options.columns.weight = choose_column_name(options.columns.weight, saved_model.weight_column);
  options.splits.group = choose_column_name(options.splits.group, saved_model.group_column);
  options.columns.drop_incomplete = saved_model.drop_incomplete;

  StudyDataset dataset = make_scoring_dataset(schema, table, options, diagnostics);
  SplitPlan plan = make_scoring_plan(get_resampling_clusters(dataset, options));
  const ConfiguredMetric& primary_metric = saved_model.fitted.configured_metric;
  return {std::move(options),
          std::move(dataset),
          std::move(plan),
          {{primary_metric.metric}, primary_metric.context}};
}

}  // namespace

SavedModel make_saved_model(const StudyResult& result, const Table& table) {
  const Options& options = result.problem->options;
  const ReadOptions& read_options = options.reading;
  SavedModel saved_model{.fitted = result.fitted_model.value(),
                         .read_options = {.decimal = read_options.decimal,
                                          .date_order = read_options.date_order,
                                          .missing = read_options.missing},
                         .weight_column = resolve_column_name(table, options.columns.weight),
                         .group_column = resolve_column_name(table, options.splits.group),
                         .drop_incomplete = options.columns.drop_incomplete,
                         .identifier_columns = resolve_column_names(table, options.columns.identifiers)};
  const StudyDataset dataset = remove_unused_columns(saved_model.fitted, result.problem->dataset);
  saved_model.fitted.table_format =
      std::make_shared<TableFormat>(describe_training_format(table, dataset, options));
  if (FittedModel& fitted_model = saved_model.fitted;
      fitted_model.configured_metric.metric->custom_metric != nullptr) {
    // A saved model contains no code, so a built-in metric replaces the custom one.
    fitted_model.configured_metric.metric =
        &find_metric(fitted_model.schema.task == Task::regression ? "rmse" : "accuracy");
    fitted_model.cv_estimate = {};
  }
  run_with_threads(options.threads, [&] {
    saved_model.profile = profile_features(dataset.data);
    saved_model.profile.training_rows =
        RowFilter(dataset.data, get_refit_rows(*result.problem), has_duplicate_rows(result));
    if (has_held_out_predictions(result)) saved_model.interval_calibration = calibrate_intervals(result);
  });
  return saved_model;
}

void require_no_leak(const StudyResult& result) {
  std::vector<std::string> leaking_columns;
  for (const Finding& finding : result.diagnostics.findings) {
    if (finding.kind == "leak" && finding.serious) leaking_columns.push_back(quote_text(finding.column));
  }
  if (leaking_columns.empty()) return;
  throw InputError(fmt::format(
      "the model was not saved, because {} may leak the target. Run again with --drop for a column that "
      "is not known when you predict, or with --keep for one that is.",
      format_list(leaking_columns)));
}

ReadOptions make_read_options(const Options& options) {
  ReadOptions read_options = options.reading;
  const auto add_role = [&](const std::string& reference, Role role) {
    if (!reference.empty()) read_options.roles.push_back({reference, role});
  };
  const Role target_role = choose_target_role(options);
  add_role(options.target, target_role);
  // Predicted labels are parsed in the same way as the target's classes.
  const bool has_text_classes =
      target_role == Role::label || std::ranges::contains(options.columns.categorical, options.target);
  for (const std::string& reference : options.predictions)
    add_role(reference, has_text_classes ? Role::label : Role::none);
  for (const std::string& reference : options.columns.categorical) add_role(reference, Role::text);
  for (const std::string& reference : options.columns.text) add_role(reference, Role::text);
  add_role(options.splits.group, Role::text);
  add_role(options.splits.fold_column, Role::text);
  add_role(options.splits.time, Role::value);
  add_role(options.columns.weight, Role::value);
  request_verbatim_text(options.columns.identifiers, read_options);
  if (!options.splits.time.empty())
    request_verbatim_text(std::array{options.splits.time, options.splits.group}, read_options);
  return read_options;
}

std::shared_ptr<const TableFormat> get_table_format(const SavedModel& saved_model) {
  if (saved_model.fitted.table_format) return saved_model.fitted.table_format;
  return std::make_shared<TableFormat>(
      derive_legacy_format(saved_model.fitted.schema, saved_model.read_options.date_order,
                           std::array{saved_model.weight_column, saved_model.group_column}));
}

ReadOptions apply_training_format(const SavedModel& saved_model, ReadOptions read_options) {
  read_options.training_format = get_table_format(saved_model);
  if (!read_options.decimal) read_options.decimal = saved_model.read_options.decimal;
  if (read_options.date_order.empty()) read_options.date_order = saved_model.read_options.date_order;
  std::ranges::copy(saved_model.read_options.missing, std::back_inserter(read_options.missing));
  const Schema& schema = saved_model.fitted.schema;
  request_verbatim_text(saved_model.identifier_columns, read_options);
  request_verbatim_text(std::array{schema.time, schema.series.name}, read_options);
  return read_options;
}

TablePredictions predict_table(const SavedModel& saved_model, const Table& new_table, const Options& options,
                               const RunControl& control) {
  Schema schema = get_input_schema(saved_model.fitted);
  if (options.interval_level) add_interval_inputs(saved_model, new_table, schema);
  TablePredictions predictions;
  run_with_threads(options.threads, [&] {
    const Table table =
        conform_new_table(schema, *get_table_format(saved_model), new_table, predictions.notes);
    // An external estimator finds its rows by their indices in the table.
    const bool is_blockwise = !table.columns.empty() && schema.sparse_features.empty() &&
                              schema.time.empty() && !options.interval_level &&
                              !saved_model.fitted.learner->get_info().is_external;
    if (is_blockwise) {
      run_interruptibly(control.progress,
                        [&] { predictions.values = predict_blocks(saved_model.fitted, schema, table); });
      return;
    }
    const Inputs inputs = gather_inputs(schema, table, make_indices(new_table.get_row_count()));
    require_finite_values(schema, table, inputs);
    check_forecast_range(saved_model.fitted, new_table, inputs.times, predictions.notes);
    predictions.values = predict_all_rows(saved_model.fitted, inputs, control.progress);
    if (options.interval_level) add_intervals(saved_model, inputs, *options.interval_level, predictions);
  });
  return predictions;
}

StudyResult test_saved_model(const SavedModel& saved_model, const Table& table, Options options,
                             const RunControl& control) {
  if (const auto extended = add_derived_date(table, options.splits.time))
    return test_saved_model(saved_model, *extended, options, control);
  const FittedModel& fitted_model = saved_model.fitted;
  options.target = fitted_model.schema.target;
  return run_study(Command::test, table, options, [&](StudyResult& result) {
    result.problem = std::make_shared<CrossValidationProblem>(
        make_test_problem(saved_model, table, options, result.diagnostics));
    const StudyDataset& dataset = result.problem->dataset;
    result.plan = {.kind = PlanKind::given,
                   .split_count = 1,
                   .description = "scored together",
                   .reason = "The rows are taken to be new to the model."};
    result.fitted_model = fitted_model;
    result.key_columns = std::make_shared<const KeyColumns>(
        collect_key_columns(table, saved_model.identifier_columns, fitted_model.schema));
    result.out_of_fold = {.rows = make_indices(dataset.get_row_count()),
                          .splits = std::vector<std::uint32_t>(dataset.get_row_count(), 0),
                          .values = predict_all_rows(fitted_model, dataset.data.inputs, control.progress),
                          .metric_context = fitted_model.configured_metric.context};
    result.test = score_predictions(result.out_of_fold->values, fitted_model.configured_metric, dataset,
                                    result.problem->options);
    if (!options.checks) return;
    check_training_overlap(saved_model.profile.training_rows, result);
    std::ranges::move(check_drift(saved_model.profile, dataset.data, dataset.groups.count),
                      std::back_inserter(result.diagnostics.findings));
  });
}

}  // namespace foldwise
