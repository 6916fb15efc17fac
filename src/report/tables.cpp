#include "report/tables.h"

#include <fmt/core.h>

#include "api/key_columns.h"

namespace foldwise {
namespace {

Column make_numeric_column(std::string name, std::size_t row_count, const auto& get_value) {
  Buffer<double> values(row_count);
  for (std::size_t row = 0; row < row_count; ++row) values[row] = get_value(row);
  return {.name = std::move(name), .numbers = NumericArray::from_buffer(std::move(values))};
}

Column make_target_column(std::string name, const Schema& schema, std::size_t row_count,
                          const auto& get_value) {
  if (schema.task == Task::regression) return make_numeric_column(std::move(name), row_count, get_value);
  Column column{.name = std::move(name), .kind = ColumnKind::category, .levels = schema.classes};
  for (std::size_t row = 0; row < row_count; ++row)
    column.codes.push_back(static_cast<std::int32_t>(get_value(row)));
  return column;
}

// The index of `row` among the file's records, including the empty records that the table omits.
std::size_t get_record_index(const StudyDataset& sample, Row row) {
  return foldwise::get_record_index(sample.empty_records, sample.table_rows[row]);
}

// Each split's 1-based number within its partition.
std::vector<double> compute_fold_numbers(const SplitPlan& plan) {
  std::vector<double> numbers;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    const bool is_first =
        split == 0 || plan.get_split(split).partition != plan.get_split(split - 1).partition;
    numbers.push_back(is_first ? 1 : numbers.back() + 1);
  }
  return numbers;
}

Column make_split_role_column(const CrossValidationProblem& problem, std::size_t split,
                              std::size_t table_row_count) {
  Column column{.name = fmt::format("split_{}", split + 1),
                .kind = ColumnKind::category,
                .codes = std::vector(table_row_count, missing_code),
                .levels = {"train", "validate"}};
  for (const Row row : problem.plan.get_training_rows(split))
    column.codes[get_record_index(problem.dataset, row)] = 0;
  for (const Row row : problem.plan.get_held_out_rows(split))
    column.codes[get_record_index(problem.dataset, row)] = 1;
  return column;
}

}  // namespace

std::vector<Column> make_prediction_columns(const Schema& schema, const MetricContext& metric_context,
                                            std::span<const double> values) {
  const std::size_t row_count = values.size() / metric_context.get_output_count();
  const auto get_prediction = [&](std::size_t row) {
    return &values[row * metric_context.get_output_count()];
  };
  std::vector<Column> columns = {
      make_target_column("prediction", schema, row_count, [&](std::size_t row) -> double {
        return metric_context.class_count > 0 ? metric_context.predict_label(get_prediction(row))
                                              : *get_prediction(row);
      })};
  for (std::size_t label = 0; metric_context.has_probabilities && label < metric_context.class_count;
       ++label) {
    columns.push_back(make_numeric_column(
        "probability_" + schema.classes[label], row_count,
        [&](std::size_t row) { return metric_context.get_probability(get_prediction(row), label); }));
  }
  if (!metric_context.has_probabilities && metric_context.class_count == 2) {
    columns.push_back(make_numeric_column("margin", row_count, [&](std::size_t row) {
      return (metric_context.positive_class == 1 ? 1 : -1) * values[row];
    }));
  }
  return columns;
}

Table make_out_of_fold_table(const StudyResult& result) {
  const OutOfFoldPredictions& held_out = *result.out_of_fold;
  const StudyDataset& sample = result.problem->dataset;
  const SplitPlan& plan = result.problem->plan;
  const std::size_t row_count = held_out.rows.size();
  const std::vector<double> folds = compute_fold_numbers(plan);

  Table table;
  table.columns.push_back(make_numeric_column(
      "row", row_count, [&](std::size_t i) { return get_record_index(sample, held_out.rows[i]) + 1; }));
  if (plan.get_partitions().size() > 1) {
    table.columns.push_back(make_numeric_column("repeat", row_count, [&](std::size_t i) {
      return plan.get_split(held_out.splits[i]).partition + 1;
    }));
  }
  table.columns.push_back(
      make_numeric_column("fold", row_count, [&](std::size_t i) { return folds[held_out.splits[i]]; }));
  table.columns.push_back(make_target_column("actual", result.get_schema(), row_count, [&](std::size_t i) {
    return sample.data.target[held_out.rows[i]];
  }));
  for (Column& column :
       make_prediction_columns(result.get_schema(), held_out.metric_context, held_out.values))
    table.columns.push_back(std::move(column));
  if (result.key_columns) add_key_columns(*result.key_columns, table);
  return table;
}

Table make_split_table(const PreparedStudy& preparation, std::size_t table_row_count) {
  const CrossValidationProblem& problem = *preparation.problem;
  const SplitPlan& plan = problem.plan;
  table_row_count += problem.dataset.empty_records.size();
  const std::vector<double> numbers = compute_fold_numbers(plan);
  std::vector<std::vector<double>> folds(plan.get_partitions().size(), std::vector(table_row_count, missing));
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    for (const Row row : plan.get_held_out_rows(split))
      folds[plan.get_split(split).partition][get_record_index(problem.dataset, row)] = numbers[split];
  }

  Table table;
  table.columns.push_back(
      make_numeric_column("row", table_row_count, [](std::size_t row) { return row + 1; }));
  for (std::size_t repeat = 0; repeat < folds.size(); ++repeat) {
    table.columns.push_back(
        Column::from_numbers(repeat == 0 ? "fold" : fmt::format("fold_{}", repeat + 1), folds[repeat]));
  }
  if (plan.get_kind() == PlanKind::time || problem.options.splits.holdout) {
    for (std::size_t split = 0; split < plan.get_split_count(); ++split)
      table.columns.push_back(make_split_role_column(problem, split, table_row_count));
  }
  if (preparation.test) {
    std::vector<double> is_test_row(table_row_count, 0.0);
    for (const Row row : preparation.test->get_table_rows())
      is_test_row[foldwise::get_record_index(problem.dataset.empty_records, row)] = 1;
    table.columns.push_back(Column::from_numbers("test", is_test_row));
  }
  return table;
}

}  // namespace foldwise
