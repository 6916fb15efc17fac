// Solves an SvmDualProblem for one kernel at a sequence of penalties, with warm starts.
//
// If the kernel matrix does not fit in memory, it uses chunking: it optimizes as many of the worst KKT
// violators as fit, updates every residual with uncached kernel values, and selects again.
#pragma once

#include <optional>

#include "learners/svm/shrinking.h"

namespace foldwise::svm {

class DualSolver {
 public:
  // The arguments must outlive the solver. `pairwise` covers the problem's points, or is null if they do not
  // fit.
  DualSolver(const SvmDualProblem& problem, const FeatureSpace& space, const Kernel& kernel,
             PairwiseRowCache* pairwise, Workspace& workspace, const FitContext& context);

  // Fastest with ascending `penalty.cost`. Throws FitError if it does not converge, and remains usable.
  [[nodiscard]] SvmSolution solve(SvmPenalty penalty);

 private:
  void initialize_cold_start();
  void initialize_warm_start(SvmPenalty penalty);
  // `points` correspond to the coefficients of `state`. Returns the number of steps.
  std::size_t solve_by_chunking(DualState& state, Rows points, StoppingCriteria criteria) const;

  const SvmDualProblem& problem_;
  const FeatureSpace& space_;
  Kernel kernel_;
  Workspace& workspace_;
  const FitContext& context_;
  std::optional<KernelRowCache> full_kernel_;
  DualState state_;
  // The C for which `state_` is optimal, or zero if there is none.
  double solved_cost_ = 0;
};

}  // namespace foldwise::svm
