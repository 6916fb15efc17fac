#include "api/preparation/holdout_test_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/preparation/columns.h"
#include "api/preparation/formats.h"
#include "api/preparation/planning.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "model_selection/cross_validator.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

// 1 for each test row.
std::vector<std::uint32_t> label_test_rows_by_time(std::span<const double> times, double start) {
  std::vector<std::uint32_t> assignment(times.size());
  std::ranges::transform(times, assignment.begin(), [&](double time) { return time >= start ? 1 : 0; });
  return assignment;
}

std::vector<std::uint32_t> label_test_rows(const StudyDataset& full_dataset, const Table& table,
                                           const Options& options) {
  if (!options.test.from.empty()) {
    const Column& times = resolve_time_column(table, options, "--test-from");
    std::vector<std::uint32_t> assignment;
    for (const auto ordering :
         compare_with_cutoff(times, full_dataset.table_rows, options.test.from, "--test-from"))
      assignment.push_back(std::is_gteq(ordering) ? 1 : 0);
    return assignment;
  }
  const std::span<const double> times = full_dataset.data.inputs.times;
  if (full_dataset.has_time())
    return label_test_rows_by_time(times, find_holdout_start_time(times, *options.test.fraction));
  return assign_holdout(make_fold_constraints(full_dataset, options, 2), *options.test.fraction, "test")
      .by_row;
}

// Excludes the training rows within `gap` of the test rows, as the cross-validation splits do.
void exclude_gap_rows(const StudyDataset& full_dataset, const std::string& gap,
                      std::vector<std::uint32_t>& assignment, Diagnostics& diagnostics) {
  std::vector<Row> earlier = make_indices(full_dataset.get_row_count());
  std::erase_if(earlier, [&](Row row) { return assignment[row] == 1; });
  if (earlier.empty()) return;
  const std::vector<Row> skipped = find_latest_rows(gather_elements(full_dataset.data.inputs.times, earlier),
                                                    TimeSpan::parse(gap, full_dataset.has_dates, "--gap"));
  for (const Row index : skipped) assignment[earlier[index]] = no_block;
  if (!skipped.empty())
    diagnostics.notes.push_back(
        fmt::format("Left out {} in the --gap before the test rows.", format_count(skipped.size(), "row")));
}

StudyDataset read_test_table(const StudyDataset& training, const Table& table, Options options,
                             Diagnostics& diagnostics) {
  options.columns.weight = resolve_column_name(table, options.columns.weight);
  options.splits.group = resolve_column_name(table, options.splits.group);
  const auto format = std::make_shared<const TableFormat>(describe_training_format(table, training, options));
  // Roles may name columns by their position in the training table.
  options.reading.roles.clear();
  options.reading.training_format = format;
  const auto test_table = options.test.table
                              ? options.test.table
                              : std::make_shared<const Table>(read_table(options.test.file, options.reading));
  // Like the test rows of --test-from, these may all have new levels.
  return make_scoring_dataset(training.data.schema,
                              conform_for_scoring(*test_table, *format, UnseenColumns::report, diagnostics),
                              options, diagnostics);
}

}  // namespace

TestScore score_predictions(std::span<const double> predictions, const ConfiguredMetric& primary_metric,
                            const StudyDataset& dataset, const Options& options) {
  const SplitPlan plan = make_scoring_plan(get_resampling_clusters(dataset, options));
  const std::size_t output_count = primary_metric.context.get_output_count();
  const Rows rows = plan.get_held_out_rows(0);
  SplitPredictions by_split(1);
  by_split[0].resize(rows.size() * output_count);
  for (std::size_t output = 0; output < output_count; ++output) {
    for (std::size_t i = 0; i < rows.size(); ++i)
      by_split[0][i * output_count + output] = predictions[rows[i] * output_count + output];
  }
  const Candidate candidate =
      score_splits(by_split, {dataset.data, plan, {{primary_metric.metric}, primary_metric.context}});
  if (!candidate.failure.empty()) return {.row_count = dataset.get_row_count()};
  const SamplingDesign design = describe_sampling(dataset.data, plan);
  return {dataset.get_row_count(), candidate.get_score(),
          estimate_score(primary_metric, candidate.cluster_sums, candidate.get_score(), design).interval};
}

HoldoutTestSet::Evaluation HoldoutTestSet::evaluate_model(const FittedModel& selected_model,
                                                          const Options& options) && {
  const std::vector<double> predictions =
      predict_rows(*selected_model.model, dataset_.data.inputs, make_indices(dataset_.get_row_count()),
                   selected_model.schema.get_output_count());
  const TestScore score = score_predictions(predictions, selected_model.configured_metric, dataset_, options);
  return {score, std::move(dataset_)};
}

TrainTestSplit split_train_test(StudyDataset full_dataset, const Table& table, const Options& options,
                                Diagnostics& diagnostics) {
  const TestOptions& test = options.test;
  const int source_count =
      (test.fraction ? 1 : 0) + (test.from.empty() ? 0 : 1) + (test.table || !test.file.empty() ? 1 : 0);
  if (source_count > 1)
    throw InputError("--test, --test-from and --test-file each give the test set. Choose one.");
  if (source_count == 0) return {std::move(full_dataset)};
  if (!test.fraction && test.from.empty()) {
    StudyDataset test_dataset = read_test_table(full_dataset, table, options, diagnostics);
    return {std::move(full_dataset), HoldoutTestSet(std::move(test_dataset), false)};
  }

  std::vector<std::uint32_t> row_assignment = label_test_rows(full_dataset, table, options);
  if (full_dataset.has_time() && !options.splits.gap.empty())
    exclude_gap_rows(full_dataset, options.splits.gap, row_assignment, diagnostics);
  const Partition assignment =
      group_rows(make_indices(full_dataset.get_row_count()), {std::move(row_assignment), 2});
  const std::string flag = test.fraction ? "--test" : "--test-from " + test.from;
  if (assignment.get_block_rows(0).size() < 2 || assignment.get_block_rows(1).empty()) {
    throw InputError(
        fmt::format("{} leaves {} to learn from and {} to test on. At least 2 training rows and 1 test row "
                    "are required. Change --test or --test-from.",
                    flag, format_count(assignment.get_block_rows(0).size(), "row"),
                    format_count(assignment.get_block_rows(1).size(), "row")));
  }
  const auto equals_first = [&](Row row) {
    return full_dataset.data.target[row] == full_dataset.data.target[assignment.get_block_rows(0)[0]];
  };
  if (!options.target.empty() && std::ranges::all_of(assignment.get_block_rows(0), equals_first)) {
    throw InputError(
        fmt::format("{} leaves only rows with the same {} to learn from. Change --test or --test-from.", flag,
                    quote_text(full_dataset.data.schema.target)));
  }

  // Codes follow the schema, so the inputs are gathered again.
  full_dataset.data.schema = restrict_schema_to_rows(full_dataset.data, assignment.get_block_rows(0));
  remove_empty_features(table, gather_elements(full_dataset.table_rows, assignment.get_block_rows(0)),
                        full_dataset.data.schema, diagnostics);
  full_dataset.data.inputs = {};
  const auto make_subset = [&](std::size_t index) {
    StudyDataset part = full_dataset.select_rows(assignment.get_block_rows(index));
    part.data.inputs = gather_inputs(part.data.schema, table, part.table_rows);
    return part;
  };
  return {make_subset(0), HoldoutTestSet(make_subset(1), true)};
}

}  // namespace foldwise
