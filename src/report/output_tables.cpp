#include "report/output_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "api/key_columns.h"
#include "core/string_format.h"
#include "report/csv_field.h"
#include "report/tables.h"

namespace foldwise {
namespace {

Column make_bound_column(std::string name, std::span<const Interval> intervals, double Interval::* bound) {
  std::vector<double> values(intervals.size());
  std::ranges::transform(intervals, values.begin(), bound);
  return Column::from_numbers(std::move(name), values);
}

// Each value is a CSV record whose separator is "|".
Column make_prediction_set_column(std::span<const std::string> classes,
                                  std::span<const std::uint8_t> members) {
  std::vector<std::string> fields;
  for (const std::string& name : classes) fields.push_back(quote_csv_field(name, "|"));
  std::vector<std::string> texts(members.size() / classes.size());
  for (std::size_t i = 0; i < members.size(); ++i) {
    std::string& text = texts[i / classes.size()];
    if (members[i] != 0) text.append(text.empty() ? "" : "|").append(fields[i % classes.size()]);
  }
  return Column::from_texts("prediction_set", texts);
}

// Those that `options` name, or else the model's own.
std::vector<std::string> choose_identifiers(const SavedModel& saved_model, const Table& table,
                                            const Options& options, std::vector<std::string>& notes) {
  if (!options.columns.identifiers.empty()) return resolve_column_names(table, options.columns.identifiers);
  for (const std::string& name : saved_model.identifier_columns) {
    if (find_named_column(table, name) == nullptr)
      notes.push_back(
          fmt::format("The output has no identifier {}, which {} lacks.", quote_text(name), table.name));
  }
  return saved_model.identifier_columns;
}

}  // namespace

Table make_prediction_output(const SavedModel& saved_model, const Table& table, const Options& options,
                             const RunControl& control) {
  const FittedModel& fitted = saved_model.fitted;
  TablePredictions predictions = predict_table(saved_model, table, options, control);
  std::vector<double> row_numbers(table.get_row_count());
  std::iota(row_numbers.begin(), row_numbers.end(), 1.0);
  Table output{.columns = make_prediction_columns(fitted.schema, fitted.configured_metric.context,
                                                  predictions.values)};
  output.columns.insert(output.columns.begin(), Column::from_numbers("row", row_numbers));
  if (options.interval_level && fitted.schema.task == Task::regression) {
    output.columns.push_back(make_bound_column("lower", predictions.intervals, &Interval::low));
    output.columns.push_back(make_bound_column("upper", predictions.intervals, &Interval::high));
  } else if (options.interval_level) {
    output.columns.push_back(make_prediction_set_column(fitted.schema.classes, predictions.set_members));
  }
  const std::vector<std::string> identifiers =
      choose_identifiers(saved_model, table, options, predictions.notes);
  // A model of format 1 has no table format, and remembers no key columns.
  KeyColumns keys = collect_key_columns(table, identifiers, fitted.table_format ? fitted.schema : Schema());
  keys.empty_records.clear();
  add_key_columns(keys, output);
  for (const std::string& note : predictions.notes) output.read_summary += "\n" + note;
  return output;
}

Table make_split_output(const PreparedStudy& preparation, const Table& table) {
  const CrossValidationProblem& problem = *preparation.problem;
  Table output = make_split_table(preparation, table.get_row_count());
  add_key_columns(collect_key_columns(table, resolve_column_names(table, problem.options.columns.identifiers),
                                      problem.dataset.data.schema),
                  output);
  return output;
}

}  // namespace foldwise
