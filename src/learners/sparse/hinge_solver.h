// The linear SVM with the plain hinge loss on sparse rows, by dual coordinate descent (Hsieh et al., 2008).
#pragma once

#include "foldwise/table.h"
#include "learners/learner.h"
#include "learners/svm/dual_problem.h"

namespace foldwise::sparse {

// Returns a coefficient for each column of `matrix`, whose last column is the intercept's. Throws FitError if
// it does not converge.
[[nodiscard]] Matrix solve_hinge(const SparseMatrix& matrix, const svm::SvmDualProblem& problem, double c,
                                 bool is_intercept_penalized, const FitContext& context);

}  // namespace foldwise::sparse
