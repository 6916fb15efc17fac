// For problems too large for a full Hessian: a block for each class, with the largest categorical feature as
// its tail. It leaves out how classes interact, and keeps only the diagonal of any other categorical feature
// that does not fit. With two classes and one large categorical feature, nothing is left out.
#pragma once

#include "learners/learner.h"
#include "learners/logistic/curvature.h"
#include "learners/logistic/problem.h"

namespace foldwise::logistic {

// `coefficients` are in the problem's encoded columns. See CostModel::core_width.
[[nodiscard]] Curvature compute_block_hessian(const Matrix& coefficients, const Problem& problem,
                                              std::size_t core_width, const FitContext& context);

}  // namespace foldwise::logistic
