#include "model_selection/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"
#include "learners/grid_sampling.h"

namespace foldwise {
namespace {

std::vector<std::string> get_axis_names(const ParameterGrid& grid) {
  std::vector<std::string> names;
  for (const GridAxis& axis : grid) names.push_back(axis.name);
  return names;
}

}  // namespace

void search_hyperparameters(CrossValidator& validator, const SearchSpace& space, const SearchOptions& options,
                            ModelSearchResult& model) {
  model.axes = get_axis_names(space.grid);
  if (options.method == SearchMethod::grow) {
    if (const auto incremental_space = make_incremental_space(validator, space)) {
      model.axes = get_axis_names(incremental_space->grid);
      model.notes.push_back(run_incremental_search(validator, *incremental_space, options.patience));
      return;
    }
  }
  const std::vector<Params> all = list_search_candidates(model.get_learner_info(), space.grid, options,
                                                         validator.get_evaluation_context().context.seed);
  if (options.method == SearchMethod::race && all.size() > 1) {
    const std::size_t eliminated_count = run_racing_search(validator, all, options.selection_rule);
    model.notes.push_back(fmt::format("The race dropped {} of {} early.",
                                      format_with_commas(eliminated_count),
                                      format_count(all.size(), "candidate")));
    return;
  }
  validator.evaluate_candidates(all);
  const double grid_size = count_candidates(model.get_learner_info(), space.grid);
  if (static_cast<double>(all.size()) < grid_size) {
    model.notes.push_back(fmt::format("Drew {} of {} at random.", format_with_commas(all.size()),
                                      format_candidate_count(grid_size)));
    return;
  }
  if (space.check_boundaries)
    std::ranges::move(extend_grid_at_boundary(validator, space), std::back_inserter(model.notes));
}

std::vector<Params> list_search_candidates(const LearnerInfo& learner_info, const ParameterGrid& grid,
                                           const SearchOptions& options, std::uint64_t seed) {
  if (options.method == SearchMethod::random)
    return sample_candidates(learner_info, grid, options.candidate_count, seed);
  require_expandable(learner_info, grid);
  return expand_grid(learner_info.parameters, grid);
}

}  // namespace foldwise
