#include "model_selection/axis_steps.h"

#include <algorithm>
#include <cmath>

namespace foldwise {

const Parameter& get_parameter(const LearnerInfo& learner_info, std::string_view name) {
  return *std::ranges::find(learner_info.parameters, name, &Parameter::name);
}

std::vector<double> get_numeric_values(const GridAxis& axis) {
  std::vector<double> numbers;
  for (const ParameterValue& value : axis.values) {
    if (const double* number = std::get_if<double>(&value)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<double> extrapolate_axis_value(const Parameter& parameter, double previous, double last) {
  double next = previous > 0 ? last * (last / previous) : 2 * last;
  if (parameter.number_kind == NumberKind::integer) {
    next = last > previous ? std::max(std::floor(next), last + 1) : std::min(std::ceil(next), last - 1);
  }
  return next != last && parameter.accepts_value(next) ? std::optional(next) : std::nullopt;
}

std::vector<Params> expand_with_axis_values(const Learner& learner, const Dataset& data, ParameterGrid grid,
                                            std::size_t axis, std::vector<ParameterValue> values) {
  grid[axis].values = std::move(values);
  std::vector<Params> candidates = expand_grid(learner.get_info().parameters, grid);
  std::erase_if(candidates, [&](const Params& params) {
    try {
      learner.validate_params(data, params);
      return false;
    } catch (const InputError&) {
      return true;
    }
  });
  return candidates;
}

}  // namespace foldwise
