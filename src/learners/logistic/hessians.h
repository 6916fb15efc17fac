// Computes the Hessians of many problems in one pass over the rows.
//
// A row adds (its curvature) x (its outer product) to a Hessian. If all problems evaluate the curvatures at
// the same coefficients, each segment of rows is summed once, and a problem adds up the segments that it
// trains on. Held-out rows are never included, so a direction with zero curvature in its training rows stays
// exactly flat.
#pragma once

#include <vector>

#include "learners/learner.h"
#include "learners/logistic/problem.h"

namespace foldwise::logistic {

// The Hessian of each problem's loss, in its encoded columns, ordered by output. The problems share a design
// and a list of classes, and `coefficients` are in the design's columns. The rows have the class weights of
// `reference`.
[[nodiscard]] std::vector<Matrix> compute_hessians(ConstMatrixView coefficients, const Problem& reference,
                                                   std::span<const Problem* const> problems,
                                                   const FitContext& context);

}  // namespace foldwise::logistic
