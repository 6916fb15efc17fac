#include "learners/sparse/hinge_solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/random.h"
#include "data/sparse_block.h"
#include "foldwise/error.h"

namespace foldwise::sparse {
namespace {

class HingeSolver {
 public:
  HingeSolver(const SparseMatrix& matrix, const svm::SvmDualProblem& problem, double c)
      : matrix_(matrix),
        problem_(problem),
        c_(c),
        multipliers_(matrix.get_row_count(), 0.0),
        coefficients_(matrix.column_count, 1, 0.0) {
    for (std::size_t row = 0; row < multipliers_.size(); ++row) {
      const std::span<const double> values = get_sparse_row(matrix, row).values;
      squared_norms_.push_back(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    }
  }

  // Updates the multiplier of each of `rows`, removes those that are firmly at a bound, and returns the
  // largest violation of a margin.
  double run_epoch(std::vector<Row>& rows, double previous_violation) {
    double max_violation = 0;
    std::erase_if(rows, [&](Row row) {
      const SparseRow entries = get_sparse_row(matrix_, row);
      double score = 0;
      for (std::size_t i = 0; i < entries.size(); ++i)
        score += entries.values[i] * coefficients_(entries.columns[i], 0);
      const double gradient = problem_.targets[row] * score - 1;
      const double bound = c_ * problem_.weights[row];
      double& multiplier = multipliers_[row];
      if (multiplier == (gradient > 0 ? 0 : bound)) return std::abs(gradient) > previous_violation;
      max_violation = std::max(max_violation, std::abs(gradient));
      const double updated = squared_norms_[row] > 0
                                 ? std::clamp(multiplier - gradient / squared_norms_[row], 0.0, bound)
                                 : bound;
      const double change = (updated - std::exchange(multiplier, updated)) * problem_.targets[row];
      for (std::size_t i = 0; i < entries.size(); ++i)
        coefficients_(entries.columns[i], 0) += change * entries.values[i];
      return false;
    });
    return max_violation;
  }

  // The method of multipliers for a free intercept, whose dual constraint is sum(multiplier * target) = 0.
  // Returns the intercept's change.
  double update_free_intercept() {
    const double change =
        std::inner_product(multipliers_.begin(), multipliers_.end(), problem_.targets.begin(), 0.0);
    coefficients_(matrix_.column_count - 1, 0) += change;
    return change;
  }

  [[nodiscard]] const Matrix& get_coefficients() const { return coefficients_; }

 private:
  const SparseMatrix& matrix_;
  const svm::SvmDualProblem& problem_;
  double c_;
  std::vector<double> squared_norms_;
  std::vector<double> multipliers_;
  Matrix coefficients_;
};

}  // namespace

Matrix solve_hinge(const SparseMatrix& matrix, const svm::SvmDualProblem& problem, double c,
                   bool is_intercept_penalized, const FitContext& context) {
  constexpr double tolerance = 1e-5;
  constexpr std::size_t max_epochs = 200'000;
  constexpr std::size_t epochs_per_restart = 100;
  HingeSolver solver(matrix, problem, c);
  Random random(0, "hinge order");
  std::vector<Row> rows;
  double violation = 0;
  for (std::size_t epoch = 0; epoch < max_epochs; ++epoch) {
    context.check_interrupt();
    const bool is_restart = violation <= tolerance || epoch % epochs_per_restart == 0;
    if (is_restart) rows = make_indices(matrix.get_row_count());
    random.shuffle(rows);
    violation = solver.run_epoch(rows, is_restart ? INFINITY : violation);
    if (!is_restart || violation > tolerance) continue;
    if (is_intercept_penalized || std::abs(solver.update_free_intercept()) <= tolerance)
      return solver.get_coefficients();
  }
  throw FitError("loss=hinge did not converge on the sparse features; lower C, or use loss=squared_hinge");
}

}  // namespace foldwise::sparse
