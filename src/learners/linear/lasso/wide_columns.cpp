#include "learners/linear/lasso/wide_columns.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/eigen.h"
#include "core/parallel.h"
#include "learners/linear/lasso/kernels.h"

namespace foldwise::linear {
namespace {

constexpr std::uint32_t unloaded_column = std::numeric_limits<std::uint32_t>::max();

// Returns the norm of `vector`.
double quantize_vector(std::span<const double> vector, std::span<std::int16_t> quantized) {
  // Dividing by the largest entry keeps the squares from underflowing.
  const double largest = std::max(as_eigen_vector(vector).cwiseAbs().maxCoeff(), 1e-300);
  const double norm = (as_eigen_vector(vector) * (1 / largest)).norm() * largest;
  const double scale = quantized_norm / std::max(norm, 1e-300);
  std::ranges::transform(vector, quantized.begin(), [scale](double value) {
    return static_cast<std::int16_t>(value * scale + std::copysign(0.5, value));
  });
  return norm;
}

}  // namespace

WideColumns::WideColumns(const Dataset& data, Rows rows, const EncodedColumns& encoding,
                         std::span<const double> target, std::span<double> norms,
                         std::span<double> target_products)
    : inputs_(data.inputs),
      rows_(rows),
      encoding_(encoding),
      sqrt_weights_(divide_round_up(rows.size(), quantized_padding) * quantized_padding, 0.0),
      exact_(encoding.get_count(), get_padded_length()),
      exact_row_indices_(encoding.get_count(), unloaded_column) {
  for (std::size_t category = 0; category < data.schema.categorical_features.size(); ++category) {
    for (std::size_t code = 0; code < data.schema.categorical_features[category].get_code_count(); ++code)
      levels_.push_back({category, static_cast<std::int32_t>(code)});
  }
  for (std::size_t i = 0; i < rows.size(); ++i) sqrt_weights_[i] = std::sqrt(data.get_weight(rows[i]));
  std::vector<double> padded_target(target.begin(), target.end());
  padded_target.resize(get_padded_length(), 0.0);

  constexpr std::size_t width = quantized_block_width;
  const std::size_t slot_count = encoding.design.get_slot_count();
  std::vector<ColumnProducts> products(divide_round_up(slot_count, width));
  quantized_ = BasicMatrix<std::int16_t>(products.size() * width, get_padded_length());
  constexpr std::size_t blocks_per_task = 32;
  parallel_for_blocks(products.size(), blocks_per_task, [&](std::size_t begin, std::size_t end) {
    // A stride of a power of two would map a column to few cache sets.
    Matrix block(get_padded_length(), width + 8, 0.0);
    for (std::size_t i = begin; i < end; ++i) {
      write_centred_slots(i * width, std::min(width, slot_count - i * width), block);
      products[i] = quantize_columns(block, sqrt_weights_, padded_target,
                                     quantized_.as_view().slice_rows(i * width, width));
    }
  });
  for (std::size_t column = 0; column < encoding.get_count(); ++column) {
    const std::size_t slot = encoding.slots[column];
    norms[column] = encoding.factors[column] * products[slot / width].norms[slot % width];
    target_products[column] = encoding.factors[column] * products[slot / width].target_products[slot % width];
  }
}

void WideColumns::write_centred_slot(std::size_t slot, MatrixView values) const {
  const double mean = encoding_.means[slot];
  if (slot < encoding_.design.get_numeric_count()) {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const double value = inputs_.numeric_values(rows_[i], slot);
      values(i, 0) = std::isnan(value) ? 0 : value - mean;
    }
    return;
  }
  const auto [category, code] = levels_[slot - encoding_.design.get_numeric_count()];
  for (std::size_t i = 0; i < rows_.size(); ++i)
    values(i, 0) = (inputs_.codes(rows_[i], category) == code ? 1 : 0) - mean;
}

void WideColumns::write_centred_slots(std::size_t first, std::size_t count, MatrixView values) const {
  const std::size_t numeric_count =
      std::clamp(encoding_.design.get_numeric_count(), first, first + count) - first;
  if (numeric_count > 0) {
    centre_rows(inputs_.numeric_values.slice_columns(first, numeric_count), rows_,
                std::span(encoding_.means).subspan(first, numeric_count), values, {});
  }
  for (std::size_t i = numeric_count; i < count; ++i)
    write_centred_slot(first + i, values.slice_columns(i, 1));
}

std::vector<std::uint32_t> WideColumns::load_columns(ColumnList columns) {
  for (const std::uint32_t column : columns) {
    if (exact_row_indices_[column] != unloaded_column) continue;
    exact_row_indices_[column] = loaded_count_;
    const std::span<double> values = exact_.get_row(loaded_count_++);
    write_centred_slot(encoding_.slots[column], {values.data(), values.size(), 1});
    std::ranges::fill(values.subspan(rows_.size()), 0.0);
    as_eigen_vector(values).array() *= encoding_.factors[column] * as_eigen_vector(sqrt_weights_).array();
  }
  return gather_elements(exact_row_indices_, columns);
}

Matrix WideColumns::compute_product_bounds(ColumnList columns, ConstMatrixView vectors) const {
  const std::size_t count = vectors.get_row_count();
  BasicMatrix<std::int16_t> quantized_vectors(count, get_padded_length());
  std::vector<double> norms(count);
  for (std::size_t k = 0; k < count; ++k)
    norms[k] = quantize_vector(vectors.get_row(k), quantized_vectors.get_row(k));
  std::vector<std::uint32_t> slots(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) slots[i] = encoding_.slots[columns[i]];
  BasicMatrix<std::int32_t> products(count, columns.size());
  dot_quantized_rows(quantized_, slots, quantized_vectors, products);

  // Rounding moves each entry by at most one half, and so each unit vector by at most this distance.
  const double distance = 0.501 * std::sqrt(static_cast<double>(rows_.size())) / quantized_norm;
  const double max_error = distance * (2 + distance);
  constexpr double unit = 1 / (quantized_norm * quantized_norm);
  Matrix bounds(count, columns.size());
  for (std::size_t k = 0; k < count; ++k) {
    std::ranges::transform(
        products.get_row(k), bounds.get_row(k).begin(),
        [=, norm = norms[k]](double product) { return (std::abs(product) * unit + max_error) * norm; });
  }
  return bounds;
}

void WideColumns::compute_products(ColumnList columns, ConstMatrixView vectors, MatrixView products) {
  dot_rows(exact_, load_columns(columns), vectors, products);
}

void WideColumns::add_columns(ColumnList columns, std::span<const double> multipliers,
                              std::span<double> sum) {
  add_rows(exact_, load_columns(columns), multipliers, sum);
}

Matrix WideColumns::copy_columns(ColumnList columns) {
  const std::vector<std::uint32_t> row_indices = load_columns(columns);
  Matrix copies(columns.size(), get_padded_length());
  for (std::size_t i = 0; i < columns.size(); ++i)
    std::ranges::copy(exact_.get_row(row_indices[i]), copies.get_row(i).begin());
  return copies;
}

}  // namespace foldwise::linear
