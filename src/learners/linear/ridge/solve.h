// Ridge at several alphas on one set of rows. Alpha zero is least squares, with the minimum-norm solution.
#pragma once

#include <span>

#include "core/function_ref.h"
#include "learners/learner.h"
#include "learners/linear/columns.h"

namespace foldwise::linear {

// Chooses the primal, dual or sparse solver from the shape of `rows`. Throws FitError.
[[nodiscard]] Coefficients fit_ridge(const Dataset& data, const Design& design, Rows rows,
                                     std::span<const double> alphas, const FitContext& context);

// Solves `equations`, with a row for each alpha. `list_rows` is called only if they are ill-conditioned.
[[nodiscard]] Matrix solve_normal_equations(const Dataset& data, const NormalEquations& equations,
                                            std::span<const double> alphas,
                                            FunctionRef<std::vector<Row>()> list_rows);

// The same solutions, in the design's own units.
[[nodiscard]] Coefficients solve_ridge(const Dataset& data, const NormalEquations& equations,
                                       std::span<const double> alphas,
                                       FunctionRef<std::vector<Row>()> list_rows);

}  // namespace foldwise::linear
