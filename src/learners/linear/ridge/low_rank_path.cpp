#include "learners/linear/ridge/low_rank_path.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/eigen.h"
#include "core/products.h"
#include "learners/linear/block_products.h"

namespace foldwise::linear {
namespace {

// The error allowed in a solution for columns of unit length, relative to its norm or the target's, whichever
// is smaller.
constexpr double low_rank_tolerance = 1e-12;
// Finding a basis costs about as much as predicting a third of this many rows.
constexpr std::size_t min_low_rank_rows = 256;

}  // namespace

std::optional<LowRankPath> LowRankPath::try_compress(const NormalEquations& equations,
                                                     ConstMatrixView solutions, std::size_t row_count) {
  const std::size_t alpha_count = solutions.get_row_count();
  const std::size_t column_count = solutions.get_column_count();
  const std::size_t numeric_count = equations.columns.numeric_count;
  // Above this rank, the two products take over two thirds of the multiplications of one.
  const std::size_t max_rank = 2 * alpha_count * numeric_count / (3 * (alpha_count + numeric_count) + 1);
  if (row_count < min_low_rank_rows || max_rank < block_padding) return std::nullopt;

  // Gram-Schmidt with pivoting. Each solution is its combination of the basis plus its residual, so the
  // residuals bound the error whether or not rounding keeps the basis orthogonal.
  const Eigen::VectorXd norms = as_eigen(equations.gram.as_view()).diagonal().cwiseSqrt();
  Matrix residuals(alpha_count, column_count);
  std::vector<double> tolerances(alpha_count);
  std::vector<double> errors(alpha_count);
  for (std::size_t k = 0; k < alpha_count; ++k) {
    auto residual = as_eigen_vector(residuals.get_row(k));
    residual = as_eigen_vector(solutions.get_row(k)).cwiseProduct(norms);
    tolerances[k] = low_rank_tolerance * std::min(residual.norm(), std::sqrt(equations.target_scatter));
    errors[k] = residual.norm() / tolerances[k];
    if (!std::isfinite(errors[k])) return std::nullopt;
  }
  Matrix basis(max_rank, column_count, 0.0);
  Matrix combinations(alpha_count, max_rank);
  std::size_t rank = 0;
  for (; std::ranges::max(errors) > 1; ++rank) {
    if (rank + 1 == max_rank) return std::nullopt;
    auto direction = as_eigen_vector(basis.get_row(rank));
    direction = as_eigen_vector(residuals.get_row(std::ranges::max_element(errors) - errors.begin()));
    direction /= direction.norm();
    for (std::size_t k = 0; k < alpha_count; ++k) {
      auto residual = as_eigen_vector(residuals.get_row(k));
      combinations(k, rank) = residual.dot(direction);
      residual -= combinations(k, rank) * direction;
      errors[k] = residual.norm() / tolerances[k];
    }
    direction.array() /= norms.array();
  }
  if (!as_eigen_vector(basis.get_values()).allFinite()) return std::nullopt;
  // The last function is the constant 1. A large target mean is then added last, and rounded only once.
  Coefficients functions = equations.columns.make_coefficients(basis.as_view().slice_rows(0, rank + 1), 0);
  functions.intercepts[rank] = 1;
  for (std::size_t k = 0; k < alpha_count; ++k) combinations(k, rank) = equations.target_mean;
  return LowRankPath(functions, std::move(combinations));
}

LowRankPath::LowRankPath(const Coefficients& basis, Matrix combinations)
    : design_(basis.design),
      centre_(basis.centre),
      slopes_(design_.get_slot_count(), get_padded_size(basis.intercepts.size()), 0.0),
      intercepts_(basis.intercepts),
      combinations_(std::move(combinations)) {
  const std::size_t numeric_count = design_.get_numeric_count();
  for (std::size_t function = 0; function < intercepts_.size(); ++function) {
    for (std::size_t slot = 0; slot < design_.get_slot_count(); ++slot) {
      slopes_(slot, function) =
          slot < numeric_count ? basis.slopes(function, slot) : basis.effects(function, slot - numeric_count);
    }
  }
}

void LowRankPath::predict(const Inputs& inputs, Rows rows, MatrixView values) const {
  constexpr std::size_t block_size = 2 * block_padding;
  const std::size_t numeric_count = design_.get_numeric_count();
  const std::size_t rank = intercepts_.size();
  Matrix products(get_padded_size(rows.size()), slopes_.get_column_count(), 0.0);
  Matrix centred(block_size, get_block_stride(numeric_count), 0.0);
  for_each_block(rows, block_size, [&](std::size_t first, Rows block) {
    design_.write_centred(inputs, block, centre_, centred.as_view().slice_rows(0, block.size()));
    const std::size_t padded_size = get_padded_size(block.size());
    const Rows later_rows = rows.subspan(first + block.size());
    add_block_product(centred.as_view().slice_rows(0, padded_size).slice_columns(0, numeric_count),
                      slopes_.as_view().slice_rows(0, numeric_count),
                      products.as_view().slice_rows(first, padded_size),
                      {inputs.numeric_values, later_rows.first(std::min(block_size, later_rows.size()))});
  });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    auto row_products = as_eigen_vector(products.get_row(i).first(rank));
    row_products += as_eigen_vector(intercepts_);
    for (std::size_t category = 0; category < design_.get_categorical_count(); ++category)
      row_products +=
          as_eigen_vector(slopes_.get_row(design_.get_slot(inputs, rows[i], category)).first(rank));
  }
  multiply_matrices(combinations_.as_view().slice_columns(0, rank),
                    products.as_view().slice_rows(0, rows.size()).slice_columns(0, rank), values,
                    Transpose::right);
}

}  // namespace foldwise::linear
