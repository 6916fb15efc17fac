// One pass over a design's rows gives the loss and its derivatives for many problems at once.
// Their coefficients are stacked, so a block of rows is read once and meets them all in two matrix products.
#pragma once

#include <vector>

#include "learners/logistic/problem.h"

namespace foldwise::logistic {

struct EvaluationRequest {
  const Problem* problem = nullptr;
  ConstMatrixView coefficients;
};

// The unpenalised loss and its derivatives, in the problem's encoded columns.
struct Evaluation {
  double loss = 0;
  Matrix gradient;
  // See Problem::approximate_diagonal. Empty unless `with_diagonals` is set.
  Matrix diagonal;
};

// The problems share one design.
[[nodiscard]] std::vector<Evaluation> evaluate_losses(std::span<const EvaluationRequest> queries,
                                                      bool with_diagonals);

}  // namespace foldwise::logistic
