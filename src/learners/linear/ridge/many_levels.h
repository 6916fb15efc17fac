// Ridge for thousands of levels, by matrix-free conjugate gradients on the normal equations. Memory is O(rows
// * categorical features + levels * numeric features).
#pragma once

#include <span>

#include "learners/learner.h"
#include "learners/linear/columns.h"

namespace foldwise::linear {

// A row for each alpha, to a relative residual of 1e-13. Throws FitError if that is not reached.
[[nodiscard]] Matrix solve_with_many_levels(const Dataset& data, Rows rows, const EncodedColumns& columns,
                                            double target_mean, std::span<const double> alphas,
                                            const FitContext& context);

}  // namespace foldwise::linear
