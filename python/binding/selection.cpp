#include "binding.h"

#include "api/preparation/columns.h"
#include "api/study.h"
#include "data/gather.h"
#include "learners.h"

namespace foldwise::python {
namespace {

// The names of the feature columns, and of those that are left out as identifiers.
nb::tuple select_columns(const RunContext& run, const Table& table) {
  Diagnostics diagnostics;
  Schema schema;
  run.run_without_gil(
      [&] { schema = choose_features(table, run.options, diagnostics, FeatureMode::chosen); });
  std::vector<std::string> identifiers;
  for (const Finding& finding : diagnostics.findings) {
    if (finding.kind == "identifier") identifiers.push_back(finding.column);
  }
  return nb::make_tuple(get_source_columns(schema), identifiers);
}

std::vector<std::string> find_columns(const Table& table, bool (*is_match)(const Column&)) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    if (is_match(column)) names.push_back(column.name);
  }
  return names;
}

// The cross-validated dataset, its plan, its row indices in the table, and those of the holdout test set.
nb::tuple select_rows(const RunContext& run, const Table& table) {
  PreparedStudy preparation;
  run.run_without_gil([&] { preparation = prepare_splits(table, run.options, {&run.progress}); });
  CrossValidationProblem& problem = *preparation.problem;
  return nb::make_tuple(std::move(problem.dataset.data), std::move(problem.plan),
                        to_array(std::move(problem.dataset.table_rows)),
                        to_array(preparation.test ? preparation.test->get_table_rows() : Rows()));
}

// The indices of the rows of a separate test table that are scored.
nb::object select_test_rows(const RunContext& run, const Table& table, const Schema& schema) {
  Diagnostics diagnostics;
  StudyDataset sample;
  run.run_without_gil([&] { sample = make_scoring_dataset(schema, table, run.options, diagnostics); });
  return to_array(std::move(sample.table_rows));
}

// The numeric features, category codes and sparse keys of `rows`.
nb::tuple gather_features(const RunContext& run, const Table& table, Schema schema, const Vector<Row>& rows) {
  schema.time.clear();
  schema.series = {};
  require_columns(schema, table);
  Inputs inputs;
  run.run_without_gil([&] { inputs = gather_inputs(schema, table, {rows.data(), rows.size()}); });
  return nb::make_tuple(to_view(inputs.numeric_values, inputs.owner), to_view(inputs.codes, inputs.owner),
                        view_sparse_keys(inputs));
}

}  // namespace

void bind_selection(nb::module_& module) {
  module.def("select_columns", select_columns);
  module.def("get_column_name", resolve_column_name);
  module.def("find_date_columns", [](const Table& table) {
    return find_columns(table, [](const Column& column) { return column.kind == ColumnKind::date; });
  });
  module.def("find_columns_with_type_errors", [](const Table& table) {
    return find_columns(table, [](const Column& column) { return !column.type_error.empty(); });
  });
  module.def("select_rows", select_rows);
  module.def("select_test_rows", select_test_rows);
  module.def("gather_features", gather_features);
}

}  // namespace foldwise::python
