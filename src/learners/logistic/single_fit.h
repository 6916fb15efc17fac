// One training set, solved on a design of its own for one C after another.
#pragma once

#include <memory>

#include "learners/logistic/solver.h"

namespace foldwise::logistic {

class SingleFit {
 public:
  // `data` outlives this.
  SingleFit(const Dataset& data, Rows rows, const ObjectiveOptions& options, const FitContext& context);
  SingleFit(const SingleFit&) = delete;
  SingleFit& operator=(const SingleFit&) = delete;

  // Null if the solver does not converge. `tolerance_factor` scales its stopping tolerance.
  [[nodiscard]] std::unique_ptr<Model> solve(double c, double tolerance_factor = 1);

 private:
  Partition single_block_;
  FeatureSummary summary_;
  Design design_;
  Problem problem_;
  Solver solver_;
};

}  // namespace foldwise::logistic
