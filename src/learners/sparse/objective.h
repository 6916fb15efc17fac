// loss(X b) + l2 * |b|^2 / 2 on sparse rows, and its derivatives. The last column of X is the intercept's.
//
// Coefficients have a row for each column of X, and scores a row for each row of X. Both have a column for
// each of the loss's outputs, padded as data/sparse_products.h requires.
#pragma once

#include "learners/linear/proximal/proximal_newton.h"

namespace foldwise::sparse {

// The number of rows that a linear::ScoreLoss must be padded to.
[[nodiscard]] std::size_t pad_row_count(std::size_t row_count);

class SparseObjective {
 public:
  // `matrix` must outlive it.
  SparseObjective(const SparseMatrix& matrix, std::unique_ptr<linear::ScoreLoss> loss,
                  bool is_intercept_penalized);

  [[nodiscard]] const SparseMatrix& get_matrix() const { return matrix_; }
  [[nodiscard]] bool is_intercept_penalized() const { return is_intercept_penalized_; }
  [[nodiscard]] bool has_one_output() const { return lane_count_ == 1; }
  void set_l2_penalty(double l2) { l2_ = l2; }
  [[nodiscard]] double get_l2_penalty() const { return l2_; }
  [[nodiscard]] Matrix make_zero_coefficients() const;
  [[nodiscard]] Matrix compute_scores(const Matrix& coefficients) const;
  // Of the penalized coefficients.
  [[nodiscard]] double compute_squared_norm(const Matrix& coefficients) const;

  // `scores` are those of `coefficients`. The remaining functions refer to the latest point evaluated.
  double evaluate(const Matrix& coefficients, const Matrix& scores);
  [[nodiscard]] Matrix compute_gradient(const Matrix& coefficients) const;
  // The loss's second derivative in each row's first score.
  [[nodiscard]] std::span<const double> get_curvatures() const { return derivatives_.curvatures.get_row(0); }
  // Prepares multiply_hessian, and returns the inverse of a diagonal preconditioner.
  [[nodiscard]] Matrix prepare_hessian();
  void multiply_hessian(const Matrix& direction, Matrix& product) const;

 private:
  // From the loss's layout, which has a row for each output.
  [[nodiscard]] Matrix transpose_outputs(const Matrix& values) const;
  void write_penalty_gradient(const Matrix& coefficients, Matrix& gradient) const;

  const SparseMatrix& matrix_;
  std::unique_ptr<linear::ScoreLoss> loss_;
  bool is_intercept_penalized_;
  std::size_t lane_count_;
  double l2_ = 0;
  Matrix output_scores_;
  linear::ScoreDerivatives derivatives_;
  Matrix curvatures_;
  Matrix couplings_;
};

}  // namespace foldwise::sparse
