// Bindings for the studies and their results.
#include <algorithm>

#include "api/apply.h"
#include "api/curve.h"
#include "api/runner.h"
#include "api/study.h"
#include "binding.h"
#include "report/html.h"
#include "report/json.h"
#include "report/output_tables.h"
#include "report/tables.h"
#include "report/text.h"
#include "serialization/checkpoint_file.h"

namespace foldwise::python {
namespace {

using StudyFunction = StudyResult (*)(const Table&, Options, const RunControl&);

void bind_study(nb::module_& module, const char* name, StudyFunction study) {
  module.def(
      name,
      [study](const RunContext& run, const Table& table) {
        std::optional<CheckpointFile> checkpoints;
        if (!run.checkpoint_path.empty()) checkpoints.emplace(run.checkpoint_path, table, run.arguments);
        return study(table, run.options, {&run.progress, checkpoints ? &*checkpoints : nullptr});
      },
      nb::call_guard<nb::gil_scoped_release>());
}

void compute_optional_outputs(StudyResult& result, const RunContext& run, bool fitted_model, bool out_of_fold,
                              bool importance) {
  const ScopedRunControl control(*result.problem, {&run.progress});
  run.run_without_gil([&] {
    add_optional_outputs({.fitted_model = fitted_model, .out_of_fold = out_of_fold, .importance = importance},
                         result);
  });
}

std::optional<NamedValues> get_selected_params(const StudyResult& result) {
  if (!result.selection.selected_id) return std::nullopt;
  const auto entries = result.selection.get_selected_candidate().params.get_entries();
  return NamedValues(entries.begin(), entries.end());
}

// Reports quote table values, which may be invalid UTF-8.
nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

}  // namespace

void bind_results(nb::module_& module) {
  nb::class_<StudyResult>(module, "Result")
      .def("to_json", [](const StudyResult& result) { return to_json(result); })
      .def("to_text", [](const StudyResult& result) { return to_bytes(to_text(result)); })
      .def("to_html",
           [](const StudyResult& result, std::string_view call) { return to_bytes(to_html(result, call)); })
      .def("set_seconds_read", [](StudyResult& result, double seconds) { result.seconds.read = seconds; })
      .def("complete", compute_optional_outputs)
      .def("get_best_params", get_selected_params)
      .def("require_no_leak", require_no_leak)
      .def_prop_ro("numeric_features",
                   [](const StudyResult& result) {
                     const Inputs& inputs = result.problem->dataset.data.inputs;
                     return to_view(inputs.numeric_values, inputs.owner);
                   })
      .def("get_out_of_fold",
           [](const StudyResult& result) {
             return result.out_of_fold ? std::optional(make_out_of_fold_table(result)) : std::nullopt;
           })
      .def(
          "get_model",
          [](const StudyResult& result, const Table& table) {
            return result.fitted_model ? std::optional(make_saved_model(result, table)) : std::nullopt;
          },
          nb::call_guard<nb::gil_scoped_release>());

  bind_study(module, "compare", run_compare);
  bind_study(module, "tune", run_tune);
  bind_study(module, "curve", run_curve);
  bind_study(module, "check", run_check);
  bind_study(module, "score", score_prediction_columns);
  module.def(
      "test",
      [](const RunContext& run, const Table& table, const SavedModel& saved) {
        return test_saved_model(saved, table, run.options, {&run.progress});
      },
      nb::call_guard<nb::gil_scoped_release>());
  module.def(
      "split",
      [](const RunContext& run, const Table& table) {
        Options options = run.options;
        // Only the checks and --drop-incomplete read the features, which would be copied. Finding each
        // dropped name takes a scan of the columns.
        constexpr std::size_t max_dropped_count = 1000;
        if (!options.checks && !options.columns.drop_incomplete &&
            table.columns.size() <= max_dropped_count) {
          for (const Column& column : table.columns) options.columns.drop.push_back(column.name);
        }
        return make_split_output(prepare_splits(table, std::move(options), {&run.progress}), table);
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace foldwise::python
