#include "learners/linear/proximal/path_sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"

namespace foldwise::linear {

double compute_c_unit(const Dataset& data) {
  const double mean_weight =
      data.weights.empty() ? 1 : std::reduce(data.weights.begin(), data.weights.end()) / data.get_row_count();
  return std::pow(10.0, -std::round(std::log10(mean_weight)));
}

void run_paths(const SweepRequest& request, std::vector<std::vector<std::size_t>> paths,
               PathSolverFactory& make_solver, const Dataset& data, const SplitPlan& plan,
               const FitContext& context) {
  const auto get_c = [&](std::size_t candidate) { return request.candidates[candidate].get_number("C"); };
  for (std::vector<std::size_t>& path : paths) std::ranges::stable_sort(path, {}, get_c);
  parallel_for(paths.size() * request.splits.size(), [&](std::size_t task) {
    const std::vector<std::size_t>& path = paths[task / request.splits.size()];
    const std::size_t split = request.splits[task % request.splits.size()];
    const std::vector<Row> training_rows = plan.get_training_rows(split);
    const std::unique_ptr<PathSolver> solver =
        make_solver(data, training_rows, request.candidates[path[0]], context);
    for (const std::size_t& candidate : path) {
      request.run_or_report_failure({&candidate, 1}, [&] {
        const std::unique_ptr<Model> model = solver->fit_model(get_c(candidate));
        request.emit_predictions(
            plan, split, {&candidate, 1}, data.schema.get_output_count(),
            [&](Rows rows, MatrixView values) { model->predict(data.inputs, rows, values.get_row(0)); });
      });
    }
  });
}

}  // namespace foldwise::linear
