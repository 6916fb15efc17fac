// The linear kernel, solved for its weights by an interior-point method (Mehrotra's predictor and corrector).
//
// A linear kernel has low rank, which makes SMO converge slowly at a large C or on unscaled columns.
// Here the problem is
//   minimise  |w|^2 / 2 + the sum of cost * max(0, margin - sign * (w.x + bias))
// over *hinges*: one for each row of a classification, two for each row of a regression. A Newton step solves
// one system of the table's width, and a few dozen steps suffice whatever C and the columns' scales are.
#pragma once

#include "learners/learner.h"
#include "learners/linear/intercept.h"
#include "learners/svm/dual_problem.h"

namespace foldwise::svm {

// Whether the Newton system is small enough for this solver to be faster than the dual solver.
[[nodiscard]] bool should_use_linear_solver(std::size_t rows, std::size_t width);

// A coefficient for each of the `width` encoded columns. Throws FitError if it does not converge.
[[nodiscard]] SvmSolution solve_linear(EncodedFeatures points, std::size_t width,
                                       const SvmDualProblem& problem, SvmPenalty penalty,
                                       const FitContext& context, linear::Intercept intercept = {});

}  // namespace foldwise::svm
