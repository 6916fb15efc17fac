// The subproblem of one proximal Newton iteration: the loss's quadratic model plus the exact penalty, over a
// working set of coefficients.
#pragma once

#include <vector>

#include "learners/learner.h"
#include "learners/linear/lasso/quadratic.h"
#include "learners/linear/proximal/column_matrix.h"

namespace foldwise::linear {

// The loss's derivatives by the scores: a row for each output, and a padded column for each training row.
struct ScoreDerivatives {
  Matrix gradients;
  Matrix curvatures;
  // The mixed second derivative by two outputs is minus the product of their couplings. Empty with one
  // output.
  Matrix couplings;
};

struct WorkingCoefficient {
  std::size_t output = 0;
  std::size_t column = 0;
  double value = 0;
  // Of the loss and the L2 penalty.
  double gradient = 0;
};

struct NewtonSubproblem {
  const ColumnMatrix& columns;
  const ScoreDerivatives& derivatives;
  // Ordered by output.
  std::vector<WorkingCoefficient> working_set;
  Penalty penalty;

  // Whether to form and factor the working set's Hessian: it is small, or that is cheaper than iterating.
  [[nodiscard]] bool should_factorize() const;
  // Both return a new value for each coefficient of the working set. The first is exact, by the lasso's
  // active-set method. The second alternates coordinate descent and conjugate gradients, and needs no
  // Hessian.
  [[nodiscard]] std::vector<double> solve_by_factorization(const FitContext& context) const;
  [[nodiscard]] std::vector<double> solve_iteratively(const FitContext& context) const;
};

}  // namespace foldwise::linear
