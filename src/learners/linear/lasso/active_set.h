// The lasso and elastic net, solved exactly along a path of penalties.
//
// Given the signs of the non-zero coefficients, the solution is that of a linear system. Each iteration
// solves it, steps towards its solution while removing any coefficient that reaches zero, and adds the
// columns whose |correlation| exceeds the L1 penalty. The objective decreases every iteration, and
// neighbouring penalties differ by few columns. Unlike coordinate descent, it is not slowed by correlated
// columns.
//
// Every diagonal entry is raised by 1e-9 of itself. Dependent columns, such as a categorical feature's
// levels, then have one solution, which does not depend on the path that led to it.
#pragma once

#include <vector>

#include "learners/learner.h"
#include "learners/linear/lasso/quadratic.h"
#include "learners/linear/lasso/updatable_cholesky.h"

namespace foldwise::linear {

class ActiveSet {
 public:
  static constexpr double diagonal_jitter = 1e-9;

  struct InitialCoefficient {
    std::uint32_t column = 0;
    double value = 0;
    // Without an L1 penalty, a coefficient stays active whatever its sign.
    bool has_l1_penalty = true;
  };

  ActiveSet(Quadratic& quadratic, const FitContext& context) : quadratic_(quadratic), context_(context) {}

  // Starts the first solve from `start` instead of zero. `gram` is G, and no solve may have an L2 penalty.
  void initialize(std::span<const InitialCoefficient> start, ConstMatrixView gram);
  // Solves on the quadratic's working set, from the last solution. False if that needs more than `max_active`
  // columns. Throws FitError.
  [[nodiscard]] bool solve(Penalty penalty, std::size_t max_active);
  void write_solution(std::span<double> solution) const;
  [[nodiscard]] ColumnList get_columns() const { return columns_; }
  [[nodiscard]] std::span<const double> get_values() const { return values_; }

 private:
  [[nodiscard]] double get_diagonal_shift(std::uint32_t column) const;
  // The right side of the equations for the active columns from index `first` on.
  [[nodiscard]] std::vector<double> compute_right_side(std::size_t first, double l1_penalty) const;
  void change_squared_penalty(double squared);
  void add_columns(std::span<const Violation> violations, double l1_penalty);
  void remove_column(std::size_t index);
  // Minimises the objective subject to `signs_`, removing the columns whose coefficients reach zero.
  void solve_with_fixed_signs();

  Quadratic& quadratic_;
  FitContext context_;
  double l2_penalty_ = 0;
  // The active columns, and for each its sign and coefficient.
  std::vector<std::uint32_t> columns_;
  std::vector<double> signs_;
  std::vector<double> values_;
  UpdatableCholesky factor_;
  // Their entries of G above the diagonal, kept only under an L2 penalty, whose changes need them.
  Matrix gram_;
};

}  // namespace foldwise::linear
