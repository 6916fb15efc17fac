#include "learners/sparse/objective.h"

#include <algorithm>

#include "data/sparse_block.h"
#include "data/sparse_products.h"
#include "learners/linear/proximal/column_kernels.h"

namespace foldwise::sparse {

std::size_t pad_row_count(std::size_t row_count) {
  return divide_round_up(row_count, linear::column_padding) * linear::column_padding;
}

SparseObjective::SparseObjective(const SparseMatrix& matrix, std::unique_ptr<linear::ScoreLoss> loss,
                                 bool is_intercept_penalized)
    : matrix_(matrix),
      loss_(std::move(loss)),
      is_intercept_penalized_(is_intercept_penalized),
      lane_count_(round_up_to_lanes(loss_->get_output_count())),
      output_scores_(loss_->get_output_count(), pad_row_count(matrix.get_row_count()), 0.0),
      derivatives_{output_scores_, output_scores_, lane_count_ > 1 ? output_scores_ : Matrix()} {}

Matrix SparseObjective::make_zero_coefficients() const { return {matrix_.column_count, lane_count_, 0.0}; }

Matrix SparseObjective::compute_scores(const Matrix& coefficients) const {
  Matrix scores(matrix_.get_row_count(), lane_count_);
  multiply_sparse(matrix_, coefficients, scores);
  return scores;
}

double SparseObjective::compute_squared_norm(const Matrix& coefficients) const {
  double sum = sum_products(coefficients, coefficients);
  if (is_intercept_penalized_) return sum;
  for (const double intercept : coefficients.get_row(matrix_.column_count - 1)) sum -= intercept * intercept;
  return std::max(sum, 0.0);
}

Matrix SparseObjective::transpose_outputs(const Matrix& values) const {
  Matrix transposed(matrix_.get_row_count(), lane_count_, 0.0);
  for (std::size_t output = 0; output < values.get_row_count(); ++output) {
    for (std::size_t row = 0; row < matrix_.get_row_count(); ++row)
      transposed(row, output) = values(output, row);
  }
  return transposed;
}

double SparseObjective::evaluate(const Matrix& coefficients, const Matrix& scores) {
  for (std::size_t output = 0; output < output_scores_.get_row_count(); ++output) {
    for (std::size_t row = 0; row < matrix_.get_row_count(); ++row)
      output_scores_(output, row) = scores(row, output);
  }
  return loss_->evaluate(output_scores_, derivatives_) + l2_ * compute_squared_norm(coefficients) / 2;
}

void SparseObjective::write_penalty_gradient(const Matrix& coefficients, Matrix& gradient) const {
  combine_matrices(l2_, coefficients, 0, gradient);
  if (!is_intercept_penalized_) std::ranges::fill(gradient.get_row(matrix_.column_count - 1), 0.0);
}

Matrix SparseObjective::compute_gradient(const Matrix& coefficients) const {
  Matrix gradient = make_zero_coefficients();
  write_penalty_gradient(coefficients, gradient);
  add_transposed_product(matrix_, transpose_outputs(derivatives_.gradients), gradient);
  return gradient;
}

// With more columns than rows, most of the Hessian's eigenvalues equal the penalty. Its whole diagonal would
// spread them, so only a fraction of the loss's part is used (Hsia, Chiang and Lin, 2018).
Matrix SparseObjective::prepare_hessian() {
  constexpr double diagonal_fraction = 0.01;
  curvatures_ = transpose_outputs(derivatives_.curvatures);
  if (lane_count_ > 1) couplings_ = transpose_outputs(derivatives_.couplings);
  std::vector<double> diagonal(matrix_.column_count, l2_);
  for (std::size_t row = 0; row < matrix_.get_row_count(); ++row) {
    const double weight = diagonal_fraction *
                          std::ranges::fold_left(curvatures_.get_row(row), 0.0, std::plus()) /
                          loss_->get_output_count();
    const SparseRow entries = get_sparse_row(matrix_, row);
    for (std::size_t i = 0; i < entries.size() && weight > 0; ++i)
      diagonal[entries.columns[i]] += weight * entries.values[i] * entries.values[i];
  }
  Matrix inverse(matrix_.column_count, lane_count_);
  for (std::size_t column = 0; column < diagonal.size(); ++column)
    std::ranges::fill(inverse.get_row(column), diagonal[column] > 0 ? 1 / diagonal[column] : 0);
  return inverse;
}

void SparseObjective::multiply_hessian(const Matrix& direction, Matrix& product) const {
  write_penalty_gradient(direction, product);
  if (lane_count_ == 1) return add_normal_product(matrix_, curvatures_, direction, product);
  Matrix changes = compute_scores(direction);
  for (std::size_t row = 0; row < changes.get_row_count(); ++row) {
    const std::span<double> change = changes.get_row(row);
    const std::span<const double> coupling = couplings_.get_row(row);
    double coupled_sum = 0;
    for (std::size_t k = 0; k < lane_count_; ++k) coupled_sum += coupling[k] * change[k];
    for (std::size_t k = 0; k < lane_count_; ++k)
      change[k] = curvatures_(row, k) * change[k] - coupling[k] * (coupled_sum - coupling[k] * change[k]);
  }
  add_transposed_product(matrix_, changes, product);
}

}  // namespace foldwise::sparse
