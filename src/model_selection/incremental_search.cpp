#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "model_selection/axis_steps.h"
#include "model_selection/candidate_selection.h"
#include "model_selection/search.h"

namespace foldwise {
namespace {

// The values of the complexity hyperparameter to try, simplest first.
class SizeSchedule {
 public:
  SizeSchedule(const LearnerInfo& learner_info, const SearchSpace& space)
      : parameter_(get_parameter(learner_info, space.grid.front().name)),
        sizes_(space.grid.front().values),
        is_unbounded_(space.is_default) {
    const Params defaults(learner_info.parameters);
    std::ranges::stable_sort(sizes_, [&](const ParameterValue& a, const ParameterValue& b) {
      return is_simpler(learner_info.parameters, defaults.with_value(parameter_.name, a),
                        defaults.with_value(parameter_.name, b));
    });
    grid_size_ = sizes_.size();
    if (!is_unbounded_) return;
    std::erase_if(sizes_, [](const ParameterValue& value) { return !std::holds_alternative<double>(value); });
    // Leaves and degrees are tried one by one. Rounds and trees, whose grids start higher, change too little.
    is_incremental_ = parameter_.number_kind == NumberKind::integer &&
                      parameter_.simpler_direction == SimplerDirection::lower &&
                      (sizes_.empty() || std::get<double>(sizes_.front()) < 5);
    if (is_incremental_) sizes_ = {std::max(parameter_.min_value, 1.0)};
  }

  // How many values the grid itself has.
  [[nodiscard]] std::size_t get_grid_size() const { return grid_size_; }

  [[nodiscard]] std::optional<ParameterValue> get_size_at(std::size_t step) {
    if (step < sizes_.size()) return sizes_[step];
    if (!is_unbounded_ || sizes_.empty()) return std::nullopt;
    const double last = std::get<double>(sizes_.back());
    const double previous = step > 1 ? std::get<double>(sizes_[step - 2]) : last / 2;
    // Increments by 1, or by an eighth of the size once that is larger.
    const auto next = is_incremental_ ? std::optional(last + std::max(1.0, std::floor(last / 8)))
                                      : extrapolate_axis_value(parameter_, previous, last);
    if (!next || !parameter_.accepts_value(*next)) return std::nullopt;
    return sizes_.emplace_back(*next);
  }

 private:
  const Parameter& parameter_;
  std::vector<ParameterValue> sizes_;
  bool is_unbounded_;
  bool is_incremental_ = false;
  std::size_t grid_size_ = 0;
};

}  // namespace

std::optional<SearchSpace> make_incremental_space(const CrossValidator& validator, SearchSpace space) {
  const LearnerInfo& learner_info = validator.get_learner().get_info();
  const auto is_size = [&](const Parameter& parameter) {
    return parameter.simpler_direction != SimplerDirection::neither;
  };
  for (const Parameter& parameter : learner_info.parameters) {
    const auto axis = std::ranges::find(space.grid, parameter.name, &GridAxis::name);
    if (!is_size(parameter) || axis == space.grid.end()) continue;
    if (!space.is_default && axis->values.size() < 2) continue;
    std::rotate(space.grid.begin(), axis, axis + 1);
    return space;
  }
  // The user fixed some parameters and gave no values for the size, so it takes its default values.
  const EvaluationContext& evaluation = validator.get_evaluation_context();
  for (const GridAxis& axis :
       validator.get_learner().make_default_grid(evaluation.data, evaluation.context)) {
    if (axis.name != learner_info.parameters.front().name || !is_size(learner_info.parameters.front()))
      continue;
    if (!space.is_default && std::ranges::contains(space.grid, axis.name, &GridAxis::name)) break;
    std::erase_if(space.grid, [&](const GridAxis& other) { return other.name == axis.name; });
    space.grid.insert(space.grid.begin(), axis);
    space.is_default = true;
    return space;
  }
  return std::nullopt;
}

std::string run_incremental_search(CrossValidator& validator, const SearchSpace& space,
                                   std::size_t patience) {
  const std::string& name = space.grid.front().name;
  const ConfiguredMetric primary_metric = validator.get_primary_metric();
  SizeSchedule schedule(validator.get_learner().get_info(), space);
  double best = missing;
  bool has_score_changed = false;
  std::size_t steps_without_gain = 0;
  std::string last;
  for (std::size_t step = 0; const auto size = schedule.get_size_at(step); ++step) {
    const auto candidates = expand_with_axis_values(
        validator.get_learner(), validator.get_evaluation_context().data, space.grid, 0, {*size});
    if (candidates.empty()) break;
    last = to_string(*size);
    std::vector<double> scores;
    for (const std::size_t index : validator.evaluate_candidates(candidates))
      scores.push_back(validator.get_candidates()[index].get_score());
    const double score = scores[find_first_near_best(primary_metric, scores).value_or(0)];

    const double gain = primary_metric.metric->compute_gain(score, best);
    has_score_changed = has_score_changed || std::abs(gain) > primary_metric.get_tie_tolerance(best);
    if (gain > primary_metric.get_tie_tolerance(best) || (std::isnan(best) && !std::isnan(score))) {
      best = score;
      steps_without_gain = 0;
    } else if ((has_score_changed || step >= schedule.get_grid_size()) && ++steps_without_gain == patience) {
      // Steps count only once the score has moved: the smallest models often all equal the baseline.
      return fmt::format(
          "Growing stopped at {}={} after {} without gain. The best found may be a local one; "
          "--patience {} looks further.",
          name, last, format_count(patience, "step"), 2 * patience + 1);
    }
  }
  return fmt::format("Growing ended at {}={}, the last size to try.", name, last);
}

}  // namespace foldwise
