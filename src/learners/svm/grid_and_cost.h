// The default hyperparameter grid and the cost estimate of the SVM.
#pragma once

#include "learners/learner.h"

namespace foldwise::svm {

// gamma scales with the variance of the encoded rows; in regression, C and epsilon scale with the target's
// standard deviation. Time is quadratic in the row count, so a larger table gets fewer candidates.
[[nodiscard]] ParameterGrid make_default_grid(const Dataset& data, Scaling scaling);

[[nodiscard]] CostEstimate estimate_sweep_cost(const Dataset& data, const SplitPlan& plan,
                                               std::span<const Params> candidates);

}  // namespace foldwise::svm
