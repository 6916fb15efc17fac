#include <fmt/core.h>

#include <algorithm>

#include "model_selection/axis_steps.h"
#include "model_selection/candidate_selection.h"
#include "model_selection/search.h"

namespace foldwise {
namespace {

constexpr int max_extensions = 4;

// The values that continue `axis` past the edge at which `best` lies. None if it lies inside, or at the end
// of the parameter's range.
std::vector<ParameterValue> extrapolate_axis(const Parameter& parameter, const GridAxis& axis,
                                             const Params& best) {
  std::vector<double> numbers = get_numeric_values(axis);
  const double* value = std::get_if<double>(&best.at(axis.name));
  if (value == nullptr || numbers.size() < 3 || parameter.simpler_direction == SimplerDirection::neither)
    return {};
  if (*value == numbers.front()) std::ranges::reverse(numbers);
  if (*value != numbers.back()) return {};

  std::vector<ParameterValue> new_values;
  const std::size_t value_count = std::max<std::size_t>(2, numbers.size() / 4);
  while (new_values.size() < value_count) {
    const auto next = extrapolate_axis_value(parameter, numbers[numbers.size() - 2], numbers.back());
    if (!next) break;
    numbers.push_back(*next);
    new_values.emplace_back(*next);
  }
  return new_values;
}

// Evaluates values beyond the end of `grid[axis]`, if the best value is at that end.
void extend_axis(CrossValidator& validator, ParameterGrid& grid, std::size_t axis) {
  const Params best = validator.get_candidates()[*find_best_candidate(validator)].params;
  const Parameter& parameter = get_parameter(validator.get_learner().get_info(), grid[axis].name);
  const std::vector<ParameterValue> new_values = extrapolate_axis(parameter, grid[axis], best);
  const auto candidates = expand_with_axis_values(
      validator.get_learner(), validator.get_evaluation_context().data, grid, axis, new_values);
  if (candidates.empty()) return;
  validator.evaluate_candidates(candidates);
  grid[axis].values.insert(grid[axis].values.end(), new_values.begin(), new_values.end());
}

double get_best_score(const CrossValidator& validator) {
  return validator.get_candidates()[*find_best_candidate(validator)].get_score();
}

}  // namespace

std::vector<std::string> extend_grid_at_boundary(CrossValidator& validator, const SearchSpace& space) {
  if (!find_best_candidate(validator)) return {};
  ParameterGrid grid = space.grid;
  for (int round = 0; space.is_default && round < max_extensions; ++round) {
    const double previous_score = get_best_score(validator);
    for (std::size_t axis = 0; axis < grid.size(); ++axis) extend_axis(validator, grid, axis);
    const ConfiguredMetric primary_metric = validator.get_primary_metric();
    if (primary_metric.metric->compute_gain(get_best_score(validator), previous_score) <=
        primary_metric.get_tie_tolerance(previous_score))
      break;
  }

  std::vector<std::string> notes;
  const Params& best = validator.get_candidates()[*find_best_candidate(validator)].params;
  for (std::size_t index = 0; index < grid.size(); ++index) {
    const GridAxis& axis = grid[index];
    if (axis.values.size() > space.grid[index].values.size()) {
      notes.push_back(
          fmt::format("The best {} lay at the edge of the default grid, so the grid was extended to {}.",
                      axis.name, to_string(axis.values.back())));
    } else if (!space.is_default &&
               !extrapolate_axis(get_parameter(validator.get_learner().get_info(), axis.name), axis, best)
                    .empty()) {
      notes.push_back(
          fmt::format("The best {}, {}, lies at the edge of your grid: a value beyond it may do better.",
                      axis.name, to_string(best.at(axis.name))));
    }
  }
  return notes;
}

}  // namespace foldwise
