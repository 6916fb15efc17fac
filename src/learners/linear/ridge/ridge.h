#pragma once

#include "learners/linear/splits.h"

namespace foldwise::linear {

// The cost of solving for `alphas` penalty values on each split.
[[nodiscard]] CostEstimate estimate_ridge_cost(const ProblemShape& shape, double alphas);

}  // namespace foldwise::linear
