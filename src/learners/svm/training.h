// Trains many candidates on one training set. For each class pair, one distance matrix serves every gamma,
// one kernel matrix serves every C and epsilon, and each solve is warm-started from the previous one. A
// single fit is the case of one candidate.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "learners/learner.h"
#include "learners/svm/model_set.h"
#include "learners/svm/workspace.h"

namespace foldwise::svm {

struct TrainingResult {
  // The models of the candidates that did not fail, in order.
  SvmModelSet models;
  // Each candidate's error message, or an empty string.
  std::vector<std::string> failures;
};

// The candidates have the same `class_weight`.
[[nodiscard]] TrainingResult train_candidates(const Dataset& data, Rows rows,
                                              std::span<const Params> candidates, const FitContext& context,
                                              Workspace& workspace);

}  // namespace foldwise::svm
