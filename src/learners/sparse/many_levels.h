// Logistic regression on several categorical features of many levels, by the solver of sparse rows.
//
// The dense solver's Hessian holds only one such feature, and converges slowly on the others.
#pragma once

#include "learners/sparse/linear_learner.h"

namespace foldwise::sparse {

// The logistic learner `dense`, whose fits run on `sparse` where that is faster. Its grids and its stored
// models are those of `dense`.
[[nodiscard]] LearnerPointer dispatch_by_level_count(const LearnerPointer& dense,
                                                     std::shared_ptr<const SparseLinearLearner> sparse);

}  // namespace foldwise::sparse
