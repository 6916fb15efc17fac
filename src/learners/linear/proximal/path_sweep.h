// Cross-validates linear classifiers that are fitted split by split, with warm starts along C.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "learners/learner.h"

namespace foldwise::linear {

// One training set's solver, for candidates that differ only in C.
class PathSolver {
 public:
  virtual ~PathSolver() = default;
  // Fastest with ascending `c`. Throws FitError, and remains usable.
  [[nodiscard]] virtual std::unique_ptr<Model> fit_model(double c) = 0;
};

using PathSolverFactory = std::unique_ptr<PathSolver>(const Dataset& data, Rows rows, const Params& params,
                                                      const FitContext& context);

// The power of ten by which a default grid multiplies C. Weights multiply the loss as C does, and a survey's
// may be in the thousands.
[[nodiscard]] double compute_c_unit(const Dataset& data);

// Each of `paths` holds the indices of candidates that differ only in C.
void run_paths(const SweepRequest& request, std::vector<std::vector<std::size_t>> paths,
               PathSolverFactory& make_solver, const Dataset& data, const SplitPlan& plan,
               const FitContext& context);

}  // namespace foldwise::linear
