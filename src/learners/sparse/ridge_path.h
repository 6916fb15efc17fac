// Ridge regression on sparse rows for many penalties, by one run of conjugate gradients.
//
// The matrices X' W X + alpha I differ by multiples of the identity, so they share their Krylov spaces, and
// their residuals are multiples of each other. The products with X of the weakest
// penalty then serve all. No preconditioner keeps that structure, so badly scaled columns converge slowly.
#pragma once

#include <vector>

#include "core/matrix.h"
#include "foldwise/table.h"
#include "learners/learner.h"

namespace foldwise::sparse {

struct RidgeProblem {
  // The last column is the unpenalized intercept's, and holds ones.
  const SparseMatrix& matrix;
  std::vector<double> weights;
  // Their weighted mean is zero.
  std::vector<double> targets;
};

// A column of coefficients for each of `alphas`, which are positive. Its relative error is at most
// `tolerance`. It has no rows if that is not reached within a few hundred iterations.
[[nodiscard]] std::vector<Matrix> solve_ridge_path(const RidgeProblem& problem,
                                                   std::span<const double> alphas, double tolerance,
                                                   const FitContext& context);

}  // namespace foldwise::sparse
