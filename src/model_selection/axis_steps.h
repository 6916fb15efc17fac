// Reading and extrapolating the axes of a hyperparameter grid.
#pragma once

#include <optional>
#include <vector>

#include "learners/learner.h"

namespace foldwise {

[[nodiscard]] const Parameter& get_parameter(const LearnerInfo& learner_info, std::string_view name);

// The numeric values of `axis`, ascending. String values are omitted.
[[nodiscard]] std::vector<double> get_numeric_values(const GridAxis& axis);

// The next term of the geometric sequence `previous`, `last`. Absent outside the parameter's range.
[[nodiscard]] std::optional<double> extrapolate_axis_value(const Parameter& parameter, double previous,
                                                           double last);

// The grid's candidates with one axis replaced by `values`, without those that `learner` rejects for `data`.
[[nodiscard]] std::vector<Params> expand_with_axis_values(const Learner& learner, const Dataset& data,
                                                          ParameterGrid grid, std::size_t axis,
                                                          std::vector<ParameterValue> values);

}  // namespace foldwise
