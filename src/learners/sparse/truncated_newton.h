// Minimises a SparseObjective along a path of L2 penalties, by Newton steps that conjugate gradients solve.
//
// Each solve starts from an extrapolation of the last three solutions in log(l2). It stops when
// |gradient| <= tolerance * l2 * |b|, which by strong convexity bounds the relative error of b.
#pragma once

#include <deque>
#include <optional>

#include "learners/sparse/objective.h"
#include "learners/sparse/schur_complement.h"

namespace foldwise::sparse {

struct NewtonOptions {
  double tolerance = 0;
  // Whether the loss is quadratic, so that one accurate step reaches the solution.
  bool is_quadratic = false;
};

class TruncatedNewton {
 public:
  TruncatedNewton(SparseObjective objective, NewtonOptions options, const FitContext& context);

  // Fastest with descending `l2`. Throws FitError if it does not converge, and remains usable.
  [[nodiscard]] Matrix solve(double l2);

 private:
  struct Point {
    Matrix coefficients;
    Matrix scores;
    double value = 0;
  };
  struct Solution {
    double log_penalty = 0;
    Matrix coefficients;
  };

  [[nodiscard]] Point evaluate_point(Matrix coefficients);
  [[nodiscard]] Point choose_start();
  [[nodiscard]] Matrix compute_newton_step(const Matrix& gradient, double max_residual);
  // Returns false if no step lowers the objective by more than its rounding error.
  [[nodiscard]] bool search_line(const Matrix& step, double slope, Point& point);

  SparseObjective objective_;
  NewtonOptions options_;
  // Absent until plain conjugate gradients converge slowly, and for a loss of several outputs.
  std::optional<SchurComplement> schur_complement_;
  FitContext context_;
  double initial_gradient_norm_ = 0;
  std::deque<Solution> solutions_;
};

}  // namespace foldwise::sparse
