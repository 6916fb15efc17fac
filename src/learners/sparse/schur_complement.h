// Reduces a Newton system (X' W X + l2 I) s = -g of one output to the columns of X with small norms.
//
// The intercept, dense features, common words and common levels give the Hessian its largest eigenvalues. A
// common level is also nearly a sum of rare ones, which no diagonal preconditioner can express. So a few
// hundred such *core* columns (1) are eliminated by a Cholesky factor, and conjugate gradients solve for the
// *tail* (2):
//   (H22 - H21 H11^-1 H12) s2 = -(g2 - H21 H11^-1 g1),     s1 = -H11^-1 (g1 + H12 s2).
// A product with that matrix reads each entry of X twice, as one with the Hessian does.
//
// Vectors have a row for each column of X. Those of the reduced system are zero in the core's rows.
#pragma once

#include <vector>

#include "core/matrix.h"
#include "core/rows.h"
#include "foldwise/table.h"

namespace foldwise::sparse {

class SchurComplement {
 public:
  // The last column of `matrix` is the intercept's.
  SchurComplement(const SparseMatrix& matrix, bool is_intercept_penalized);

  // `curvatures` is the diagonal of W. Returns false if the core's Hessian is singular to working precision.
  // The remaining functions refer to the latest call, which must have succeeded.
  [[nodiscard]] bool factorize(std::span<const double> curvatures, double l2);

  [[nodiscard]] Matrix reduce_gradient(const Matrix& gradient);
  // The inverse of a diagonal preconditioner.
  [[nodiscard]] Matrix make_preconditioner() const;
  void multiply(const Matrix& direction, Matrix& product);
  // Fills in the core's rows of `step`, which solves the reduced system for `gradient`.
  void complete_step(const Matrix& gradient, Matrix& step);

 private:
  // Returns H11^-1 (core_values + H12 tail_values), and leaves W X2 tail_values in `scores_`.
  [[nodiscard]] Matrix solve_core(Matrix core_values, const Matrix& tail_values);
  // result += X2' (scores_ - W X1 core_values).
  void add_tail_product(const Matrix& core_values, Matrix& result);
  [[nodiscard]] Matrix gather_core_values(const Matrix& values) const;

  // Ascending. The intercept's is the last.
  std::vector<Row> core_columns_;
  bool is_intercept_penalized_;
  // Rows are sorted by their entry counts, so that the processor predicts where each row's loop ends.
  std::vector<Row> row_order_;
  // Its column indices are positions in `core_columns_`.
  SparseMatrix core_;
  SparseMatrix tail_;

  double l2_ = 0;
  Matrix curvatures_;
  Matrix cholesky_factor_;
  Matrix scores_;
  Matrix core_scores_;
};

}  // namespace foldwise::sparse
