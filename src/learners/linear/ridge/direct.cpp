#include "learners/linear/ridge/direct.h"

#include <algorithm>
#include <cmath>

#include "core/band_form.h"
#include "core/eigen.h"
#include "data/row_products.h"

namespace foldwise::linear {
namespace {

// A band form costs about as much as this many Cholesky factors.
constexpr std::size_t max_cholesky_alphas = 3;

bool solve_by_cholesky(const Matrix& gram, std::span<const double> right_side, double alpha,
                       std::span<double> solution) {
  const std::size_t size = gram.get_row_count();
  const Eigen::VectorXd inverse_norms = (as_eigen(gram.as_view()).diagonal().array() + alpha).rsqrt();
  Matrix factor(size, size);
  as_eigen(factor.as_view()) =
      inverse_norms.asDiagonal() * as_eigen(gram.as_view()) * inverse_norms.asDiagonal();
  as_eigen(factor.as_view()).diagonal().setOnes();
  if (!factor_cholesky(factor)) return false;
  // alpha is a lower bound on the smallest eigenvalue, which may make the condition estimate unnecessary.
  const bool is_bounded_by_penalty = alpha * std::pow(inverse_norms.minCoeff(), 2) * max_gram_condition > 1;
  if (!is_bounded_by_penalty && !(estimate_inverse_norm(factor) < max_gram_condition)) return false;
  as_eigen_vector(solution) = as_eigen_vector(right_side).cwiseProduct(inverse_norms);
  solve_cholesky(factor, {solution.data(), 1, size});
  as_eigen_vector(solution).array() *= inverse_norms.array();
  return true;
}

}  // namespace

std::optional<Matrix> solve_directly(const Matrix& gram, std::span<const double> right_side,
                                     std::span<const double> alphas) {
  Matrix solutions(alphas.size(), gram.get_row_count());
  if (gram.get_row_count() == 0) return solutions;
  std::vector<char> solved(alphas.size(), 0);
  if (alphas.size() > max_cholesky_alphas) {
    const BandForm band(gram);
    const double min_eigenvalue = band.compute_norm() / max_gram_condition;
    const bool all_are_safe = band.is_positive_definite(std::ranges::min(alphas) - min_eigenvalue);
    for (std::size_t i = 0; i < alphas.size(); ++i) solved[i] = all_are_safe || alphas[i] > min_eigenvalue;
    solutions = band.solve(right_side, alphas);
  }
  for (std::size_t i = 0; i < alphas.size(); ++i) {
    if (!solved[i] && !solve_by_cholesky(gram, right_side, alphas[i], solutions.get_row(i)))
      return std::nullopt;
  }
  return solutions;
}

std::optional<SymmetricEigen> decompose_if_well_conditioned(const Matrix& gram) {
  if (gram.get_row_count() == 0) return SymmetricEigen{};
  SymmetricEigen eigen = compute_symmetric_eigen(gram);
  if (!(eigen.values.front() * max_gram_condition > eigen.values.back())) return std::nullopt;
  return eigen;
}

Matrix make_deflated_gram(const NormalEquations& equations) {
  Matrix gram = equations.gram;
  for (const auto [first, count] : equations.columns.groups) {
    auto levels = as_eigen(gram.as_view()).block(first, first, count, count);
    // The geometric mean of the smallest and the mean diagonal entry, so that rounding loses neither.
    const double eigenvalue = std::sqrt(std::abs(levels.diagonal().minCoeff() * levels.diagonal().mean()));
    levels.array() += eigenvalue / static_cast<double>(count);
  }
  return gram;
}

void deflate_kernel(const Dataset& data, Rows rows, MatrixView kernel) {
  Eigen::VectorXd sqrt_weights(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) sqrt_weights[i] = std::sqrt(data.get_weight(rows[i]));
  sqrt_weights.normalize();
  as_eigen(kernel).noalias() +=
      (as_eigen(kernel).diagonal().mean() * sqrt_weights) * sqrt_weights.transpose();
}

Matrix make_deflated_kernel(const Dataset& data, Rows rows, ConstMatrixView weighted_columns) {
  Matrix kernel = compute_row_products(weighted_columns);
  deflate_kernel(data, rows, kernel);
  return kernel;
}

}  // namespace foldwise::linear
