// Bindings for the scikit-learn estimators.
#include "api/refit.h"

#include <ranges>

#include "api/apply.h"
#include "api/preparation/columns.h"
#include "binding.h"

namespace foldwise::python {
namespace {

// `variants` and `weights` have an element for each of the run's models.
SavedModel refit_run_models(const RunContext& run, const Table& table,
                            const std::vector<std::string>& variants, const std::vector<double>& weights,
                            bool computes_intervals) {
  std::vector<FixedMember> members;
  for (const auto& [spec, variant, weight] : std::views::zip(run.options.models, variants, weights))
    members.push_back({spec, variant, weight});
  return make_saved_model(refit_members(table, run.options, members, computes_intervals, {&run.progress}),
                          table);
}

// For each keyword, the names of the columns that the study used so, after any automatic change of plan.
std::map<std::string, std::vector<std::string>> get_columns_by_role(const StudyResult& result,
                                                                    const Table& table) {
  const Options& options = result.problem->options;
  const Schema& schema = result.get_schema();
  std::map<std::string, std::vector<std::string>> columns = {{"features", get_source_columns(schema)}};
  const auto add_columns = [&](const std::string& keyword, std::vector<std::string> references) {
    std::erase(references, "");
    std::vector<std::string>& names = columns[keyword];
    for (const std::size_t index : resolve_columns(table, references))
      names.push_back(table.columns[index].name);
  };
  add_columns("keep", options.columns.keep);
  add_columns("keep", options.columns.features);
  add_columns("categorical", options.columns.categorical);
  add_columns("text", options.columns.text);
  add_columns("weight", {options.columns.weight});
  add_columns("group", {options.splits.group});
  // It may be derived from other columns, and so not be in `table`.
  columns["time"] = schema.time.empty() ? std::vector<std::string>() : std::vector{schema.time};
  return columns;
}

}  // namespace

void bind_refit(nb::module_& module) {
  module.def("refit_members", refit_run_models, nb::call_guard<nb::gil_scoped_release>());
  module.def("get_columns_by_role", get_columns_by_role);
}

}  // namespace foldwise::python
