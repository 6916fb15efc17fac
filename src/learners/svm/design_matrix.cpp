#include "learners/svm/design_matrix.h"

#include <algorithm>
#include <cmath>

#include "core/products.h"

namespace foldwise::svm {

DesignMatrix::DesignMatrix(EncodedFeatures points, std::size_t width, linear::Intercept intercept)
    : points_(std::move(points)), width_(width), intercept_(intercept) {
  if (intercept.is_penalized) return;
  column_means_ =
      multiply_transposed(std::vector<double>(get_row_count(), 1.0 / static_cast<double>(get_row_count())));
  column_means_.resize(points_.numeric_values.get_column_count());
  for (std::size_t row = 0; row < get_row_count(); ++row)
    std::ranges::transform(points_.numeric_values.get_row(row), column_means_,
                           points_.numeric_values.get_row(row).begin(), std::minus());
}

void DesignMatrix::add_row(std::size_t row, double factor, std::span<double> sums) const {
  const auto numbers = points_.numeric_values.get_row(row);
  for (std::size_t column = 0; column < numbers.size(); ++column) sums[column] += factor * numbers[column];
  for (const std::int32_t one_hot_index : points_.one_hot_indices.get_row(row)) sums[one_hot_index] += factor;
  sums[width_] += factor * intercept_.column_value;
}

std::vector<double> DesignMatrix::multiply_vector(std::span<const double> weights) const {
  std::vector<double> values(get_row_count());
  for (std::size_t row = 0; row < get_row_count(); ++row) {
    const auto numbers = points_.numeric_values.get_row(row);
    values[row] = std::transform_reduce(numbers.begin(), numbers.end(), weights.begin(),
                                        weights[width_] * intercept_.column_value);
    for (const std::int32_t one_hot_index : points_.one_hot_indices.get_row(row))
      values[row] += weights[one_hot_index];
  }
  return values;
}

std::vector<double> DesignMatrix::multiply_transposed(std::span<const double> values) const {
  std::vector<double> sums(get_column_count(), 0.0);
  for (std::size_t row = 0; row < get_row_count(); ++row) add_row(row, values[row], sums);
  return sums;
}

Matrix DesignMatrix::compute_weighted_gram(std::span<const double> weights) const {
  constexpr std::size_t block = 256;
  const std::size_t numbers = points_.numeric_values.get_column_count();
  Matrix gram(get_column_count(), get_column_count(), 0.0);
  Matrix scaled(block, numbers);
  for (std::size_t first = 0; first < get_row_count(); first += block) {
    const std::size_t count = std::min(block, get_row_count() - first);
    for (std::size_t row = first; row < first + count; ++row) {
      const double root = std::sqrt(weights[row]);
      std::ranges::transform(points_.numeric_values.get_row(row), scaled.get_row(row - first).begin(),
                             [&](double number) { return root * number; });
      for (const std::int32_t one_hot_index : points_.one_hot_indices.get_row(row))
        add_row(row, weights[row], gram.get_row(one_hot_index));
      add_row(row, weights[row] * intercept_.column_value, gram.get_row(width_));
    }
    add_gram(scaled.as_view().slice_rows(0, count),
             gram.as_view().slice_rows(0, numbers).slice_columns(0, numbers));
  }
  for (std::size_t row = numbers; row < get_column_count(); ++row) {
    for (std::size_t column = 0; column < numbers; ++column) gram(column, row) = gram(row, column);
  }
  return gram;
}

}  // namespace foldwise::svm
