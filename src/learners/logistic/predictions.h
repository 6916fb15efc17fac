// Predicts from the design, whose rows are already in the plan's order: a block of them is read once for
// every split and candidate, and nothing is encoded again.
#pragma once

#include <vector>

#include "learners/learner.h"
#include "learners/logistic/problem.h"

namespace foldwise::logistic {

// One split's solutions.
struct Solutions {
  std::size_t split = 0;
  const Problem* problem = nullptr;
  std::vector<std::size_t> candidates;
  // Candidate after candidate, output by output, in the design's columns.
  std::vector<double> coefficients;

  void add(std::size_t candidate, ConstMatrixView encoded_coefficients);
};

// The splits are of one partition.
void emit_predictions(std::span<const Solutions> batch, const SweepRequest& request, const SplitPlan& plan,
                      std::size_t outputs, const FitContext& context);

}  // namespace foldwise::logistic
