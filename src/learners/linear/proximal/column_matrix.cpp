#include "learners/linear/proximal/column_matrix.h"

#include <algorithm>

#include "core/interruption.h"
#include "learners/linear/design.h"
#include "learners/linear/proximal/column_kernels.h"

namespace foldwise::linear {

ColumnMatrix::ColumnMatrix(const Dataset& data, Rows rows, const Encoder& encoder, Intercept intercept)
    : row_count_(rows.size()),
      numeric_count_(encoder.fill_values.size()),
      intercept_(intercept),
      ones_(divide_round_up(row_count_, column_padding) * column_padding, 1.0),
      columns_(1 + encoder.width) {
  if (intercept.column_value != 0) {
    columns_[0] = {.is_dense = true, .values = Buffer<double>(ones_.size(), 0.0)};
    std::fill_n(columns_[0].values.begin(), row_count_, intercept.column_value);
  }
  choose_storage(data, rows, encoder);
  for_each_block(rows, get_cache_block_rows(numeric_count_), [&](std::size_t first_row, Rows block) {
    check_interruption();
    append_rows(encoder.encode(data.inputs, block), first_row);
  });
  for (std::size_t column = 0; column < columns_.size(); ++column)
    columns_[column].squared_norm = compute_squared_norm(column, ones_);
}

ColumnMatrix::ColumnMatrix(const SparseMatrix& encoded, Intercept intercept)
    : row_count_(encoded.get_row_count()),
      numeric_count_(encoded.column_count),
      intercept_(intercept),
      ones_(divide_round_up(row_count_, column_padding) * column_padding, 1.0),
      columns_(1 + encoded.column_count) {
  columns_[0] = {.is_dense = true, .values = Buffer<double>(ones_.size(), 0.0)};
  std::fill_n(columns_[0].values.begin(), row_count_, intercept.column_value);
  for (Row row = 0; row < row_count_; ++row) {
    for (std::size_t entry = encoded.row_starts[row]; entry < encoded.row_starts[row + 1]; ++entry) {
      Column& column = columns_[1 + encoded.column_indices[entry]];
      column.rows.push_back(row);
      column.values.push_back(encoded.values[entry]);
    }
  }
  for (std::size_t column = 0; column < columns_.size(); ++column)
    columns_[column].squared_norm = compute_squared_norm(column, ones_);
}

void ColumnMatrix::choose_storage(const Dataset& data, Rows rows, const Encoder& encoder) {
  // A sparse entry costs about as much as this many dense ones.
  constexpr std::size_t sparse_entry_cost = 6;
  std::vector<std::size_t> nonzero_counts(numeric_count_, 0);
  for_each_block(rows, get_cache_block_rows(numeric_count_), [&](std::size_t /*first_row*/, Rows block) {
    const Matrix values = encoder.encode(data.inputs, block).numeric_values;
    for (std::size_t i = 0; i < block.size(); ++i) {
      for (std::size_t feature = 0; feature < numeric_count_; ++feature)
        nonzero_counts[feature] += values(i, feature) != 0 ? 1 : 0;
    }
  });
  for (std::size_t feature = 0; feature < numeric_count_; ++feature) {
    if (nonzero_counts[feature] * sparse_entry_cost < row_count_) continue;
    const double mean =
        (encoder.fill_values[feature] - encoder.centre[feature]) * encoder.scale_factors[feature];
    columns_[1 + feature] = {.is_dense = true,
                             .values = Buffer<double>(ones_.size(), 0.0),
                             .mean = intercept_.is_penalized ? 0 : mean};
  }
}

void ColumnMatrix::append_rows(const EncodedFeatures& encoded, std::size_t first_row) {
  const std::size_t count = encoded.numeric_values.get_row_count();
  const auto append_entry = [&](Column& column, std::size_t i, double value) {
    column.rows.push_back(static_cast<Row>(first_row + i));
    column.values.push_back(value);
  };
  for (std::size_t feature = 0; feature < numeric_count_; ++feature) {
    Column& column = columns_[1 + feature];
    for (std::size_t i = 0; i < count; ++i) {
      const double value = encoded.numeric_values(i, feature);
      if (column.is_dense) {
        column.values[first_row + i] = value - column.mean;
      } else if (value != 0) {
        append_entry(column, i, value);
      }
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::int32_t index : encoded.one_hot_indices.get_row(i))
      append_entry(columns_[1 + index], i, 1);
  }
}

double ColumnMatrix::compute_dot(std::size_t column, std::span<const double> values,
                                 std::span<const double> weights) const {
  const Column& x = columns_[column];
  if (weights.empty()) weights = ones_;
  if (x.is_dense) return sum_triple_products(x.values, values.data(), weights.data());
  double sum = 0;
  for (std::size_t i = 0; i < x.rows.size(); ++i) sum += x.values[i] * values[x.rows[i]] * weights[x.rows[i]];
  return sum;
}

double ColumnMatrix::compute_squared_norm(std::size_t column, std::span<const double> weights) const {
  const Column& x = columns_[column];
  if (x.is_dense) return compute_dot(column, x.values, weights);
  double sum = 0;
  for (std::size_t i = 0; i < x.rows.size(); ++i) sum += x.values[i] * x.values[i] * weights[x.rows[i]];
  return sum;
}

void ColumnMatrix::add_column(std::size_t column, double factor, std::span<double> sums,
                              std::span<const double> weights) const {
  const Column& x = columns_[column];
  if (weights.empty()) weights = ones_;
  if (x.is_dense) return add_scaled_products(factor, x.values.data(), weights.data(), sums);
  for (std::size_t i = 0; i < x.rows.size(); ++i)
    sums[x.rows[i]] += factor * x.values[i] * weights[x.rows[i]];
}

void ColumnMatrix::write_products(std::size_t column, std::size_t first_row, std::span<const double> weights,
                                  std::span<double> products) const {
  const Column& x = columns_[column];
  std::ranges::fill(products, 0.0);
  if (x.is_dense) return add_scaled_products(1, &x.values[first_row], &weights[first_row], products);
  for (std::size_t i = std::ranges::lower_bound(x.rows, first_row) - x.rows.begin();
       i < x.rows.size() && x.rows[i] < first_row + products.size(); ++i)
    products[x.rows[i] - first_row] = x.values[i] * weights[x.rows[i]];
}

Matrix ColumnMatrix::to_encoded_coefficients(Matrix coefficients) const {
  for (std::size_t output = 0; output < coefficients.get_row_count(); ++output) {
    coefficients(output, 0) *= intercept_.column_value;
    for (std::size_t column = 1; column <= numeric_count_; ++column)
      coefficients(output, 0) -= coefficients(output, column) * columns_[column].mean;
  }
  return coefficients;
}

}  // namespace foldwise::linear
