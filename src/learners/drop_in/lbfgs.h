// L-BFGS from zero, with the steps and stopping rules of SciPy's L-BFGS-B on a problem without bounds.
//
// On text, scikit-learn's default tolerance stops LogisticRegression well before the optimum. Its scores are
// those of that iterate, so only the same iterates reproduce them.
#pragma once

#include "learners/sparse/objective.h"

namespace foldwise::drop_in {

struct LbfgsOptions {
  // The objective is divided by this.
  double total_weight = 1;
  // On the largest element of the gradient.
  double tolerance = 1e-4;
  std::size_t max_iterations = 100;
};

// Throws FitError where SciPy would report that it did not converge.
[[nodiscard]] Matrix minimize_by_lbfgs(sparse::SparseObjective& objective, const LbfgsOptions& options,
                                       const FitContext& context);

}  // namespace foldwise::drop_in
