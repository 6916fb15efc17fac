// Minimises  loss(X b) + l1 * sum of |b| + l2 * sum of b^2 / 2  for any convex, differentiable loss of the
// training rows' scores, by the proximal Newton method (Lee, Sun and Saunders, 2014).
//
// Each iteration takes a working set: the non-zero coefficients, and the worst KKT violators among the rest.
// It minimises the loss's quadratic model plus the penalty there, and backtracks until the objective falls.
#pragma once

#include "learners/linear/proximal/newton_subproblem.h"

namespace foldwise::linear {

class ScoreLoss {
 public:
  virtual ~ScoreLoss() = default;

  [[nodiscard]] virtual std::size_t get_output_count() const = 0;
  // Returns the weighted loss. `derivatives` have the shape of `scores`, and are filled, padding included.
  [[nodiscard]] virtual double evaluate(const Matrix& scores, ScoreDerivatives& derivatives) const = 0;
};

class ProximalNewton {
 public:
  // `columns` must outlive the solver.
  ProximalNewton(const ColumnMatrix& columns, std::unique_ptr<ScoreLoss> loss, const FitContext& context);

  // Warm-starts from the last solution, and returns ColumnMatrix::to_encoded_coefficients of the new one.
  // Throws FitError if it does not converge, and remains usable.
  [[nodiscard]] Matrix solve(Penalty penalty);

 private:
  void reset_coefficients();
  [[nodiscard]] std::vector<WorkingCoefficient> select_working_set(Penalty penalty) const;
  // Moves towards `values`. Returns the largest change in a score that the full step would make.
  double search_line(const NewtonSubproblem& subproblem, std::span<const double> values);

  const ColumnMatrix& columns_;
  std::unique_ptr<ScoreLoss> loss_;
  FitContext context_;
  Matrix coefficients_;
  Matrix scores_;
  ScoreDerivatives derivatives_;
  double loss_value_ = 0;
};

// The time of one solve on one core, for `output_count` outputs on `row_count` rows of a table with `schema`.
[[nodiscard]] double estimate_proximal_seconds(const Schema& schema, std::size_t row_count,
                                               std::size_t output_count);

}  // namespace foldwise::linear
