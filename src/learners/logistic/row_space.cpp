#include "learners/logistic/row_space.h"

#include <algorithm>
#include <cmath>

#include "core/decompositions.h"
#include "core/products.h"
#include "data/row_products.h"

namespace foldwise::logistic {
namespace {

// Of Z Z', relative to its largest eigenvalue.
constexpr double rounding = 1e-15;

// V diag(values)^-1/2, a row for each direction that is more than rounding.
Matrix compute_basis(ConstMatrixView training_products) {
  const std::size_t size = training_products.get_row_count();
  Matrix square(size, size);
  for (std::size_t row = 0; row < size; ++row)
    std::ranges::copy(training_products.get_row(row), &square(row, 0));
  const SymmetricEigen eigen = compute_symmetric_eigen(std::move(square));
  const std::size_t first =
      std::ranges::upper_bound(eigen.values, rounding * eigen.values.back()) - eigen.values.begin();
  Matrix basis(size - first, size);
  for (std::size_t i = first; i < size; ++i) {
    std::ranges::transform(eigen.vectors.get_row(i), &basis(i - first, 0),
                           [root = std::sqrt(eigen.values[i])](double value) { return value / root; });
  }
  return basis;
}

}  // namespace

// A score's error is that of Z Z' times C times a weight, and standardised values bound the largest
// eigenvalue.
bool is_row_space_accurate(const Dataset& data, Scaling scaling, double max_c) {
  constexpr double max_error = 2e-5;
  double weight = 0;
  for (Row row = 0; row < data.get_row_count(); ++row) weight += data.get_weight(row);
  return scaling == Scaling::standard &&
         rounding * max_c * weight * data.schema.get_feature_count() <= max_error;
}

double estimate_row_space_cost(const Dataset& data) {
  const auto rows = static_cast<double>(data.get_row_count());
  return rows * data.schema.get_feature_count() * (1 + rows / 80) + 0.5 * rows * rows * rows;
}

Dataset project_to_row_space(const Dataset& data, const Encoder& encoder, Rows rows,
                             std::size_t training_size) {
  const Matrix products = compute_row_products(encoder, data.inputs, rows);
  if (std::optional<Matrix> triangular = compute_cholesky_coordinates(products, training_size))
    return make_coordinate_dataset(data, rows, std::move(*triangular));
  const ConstMatrixView with_training = products.as_view().slice_columns(0, training_size);
  const Matrix basis = compute_basis(with_training.slice_rows(0, training_size));
  Matrix coordinates(rows.size(), basis.get_row_count());
  multiply_matrices(with_training, basis, coordinates, Transpose::right);
  return make_coordinate_dataset(data, rows, std::move(coordinates));
}

}  // namespace foldwise::logistic
