// Solves an SvmDualProblem for the sigmoid kernel, which is not positive semidefinite.
//
// The problem then has many local optima, and the one that is found depends on every step. So this solver
// takes the steps that libsvm takes: from zero, one pair at a time by second-order selection (Fan, Chen and
// Lin, 2005), on kernel values rounded to single precision, with the same shrinking schedule and tolerance.
// Only the kernel's rows are shared between penalties.
#pragma once

#include <vector>

#include "learners/svm/dual_problem.h"
#include "learners/svm/kernel_cache.h"

namespace foldwise::svm {

class IndefiniteSolver {
 public:
  // The arguments must outlive the solver. `target_scale` is what a regression's targets were divided by.
  IndefiniteSolver(const SvmDualProblem& problem, const FeatureSpace& space, const Kernel& kernel,
                   double target_scale, Workspace& workspace, const FitContext& context);

  // Throws FitError if it does not converge, and remains usable.
  [[nodiscard]] SvmSolution solve(SvmPenalty penalty);

 private:
  // Valid until the second call after it.
  [[nodiscard]] const float* get_kernel_row(std::size_t point);

  const SvmDualProblem& problem_;
  const FeatureSpace& space_;
  Kernel kernel_;
  double tolerance_;
  const FitContext& context_;
  // Indices into the problem's points, the first class first, and those points' indices into `space_`.
  std::vector<Row> order_;
  std::vector<Row> point_indices_;
  PointPanels panels_;
  Buffer<double> diagonal_;

  // A cache of kernel rows, replaced first in, first out.
  Matrix row_buffer_;
  std::vector<std::size_t> slot_by_point_;
  std::vector<std::size_t> point_by_slot_;
  Workspace::ScratchBuffer cache_;
  std::size_t next_slot_ = 0;
  std::size_t last_read_slot_ = no_limit;
};

}  // namespace foldwise::svm
