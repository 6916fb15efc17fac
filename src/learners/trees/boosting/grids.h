// The configurations that boosting tries when the user gives no parameters.
#pragma once

#include "learners/learner.h"

namespace foldwise::trees {

// See Learner::make_default_grid.
[[nodiscard]] ParameterGrid make_default_boosting_grid(const Dataset& data);
// See Learner::make_portfolio. Only max_iter has several values in a grid.
[[nodiscard]] std::vector<ParameterGrid> make_boosting_portfolio(const Dataset& data, Preset preset);

}  // namespace foldwise::trees
