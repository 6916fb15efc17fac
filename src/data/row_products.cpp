#include "data/row_products.h"

#include <algorithm>

#include "core/decompositions.h"
#include "core/eigen.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/products.h"
#include "data/number_encoding.h"

namespace foldwise {
namespace {

// The upper triangle of the rows' Gram matrix. write_slice(first, slice) supplies the columns from `first`
// on.
Matrix sum_over_slices(std::size_t row_count, std::size_t column_count,
                       FunctionRef<void(std::size_t, MatrixView)> write_slice) {
  constexpr std::size_t slice_width = 128;
  constexpr std::size_t max_parts = 8;
  // Each part has sums of its own, which should stay well below the size of its part of the table.
  const std::size_t part_count =
      std::clamp<std::size_t>(column_count / (16 * row_count + slice_width), 1, max_parts);
  std::vector<Matrix> parts(part_count);
  parallel_for(part_count, [&](std::size_t part) {
    parts[part] = Matrix(row_count, row_count, 0.0);
    // A stride of a power of two would map the rows to few cache sets.
    Matrix slice_buffer(row_count, slice_width + 8);
    const std::size_t end = (part + 1) * column_count / part_count;
    for (std::size_t first = part * column_count / part_count; first < end; first += slice_width) {
      if (const Progress* const progress = get_current_progress()) progress->throw_if_stopped();
      const MatrixView slice = slice_buffer.as_view().slice_columns(0, std::min(slice_width, end - first));
      write_slice(first, slice);
      add_upper_product(slice, slice, parts[part], Transpose::right);
    }
  });
  for (std::size_t part = 1; part < part_count; ++part)
    std::ranges::transform(parts[0].get_values(), parts[part].get_values(), parts[0].data(), std::plus());
  return std::move(parts[0]);
}

}  // namespace

Matrix compute_row_products(ConstMatrixView rows) {
  Matrix products = sum_over_slices(rows.get_row_count(), rows.get_column_count(),
                                    [&](std::size_t first, MatrixView slice) {
                                      for (std::size_t i = 0; i < rows.get_row_count(); ++i)
                                        std::copy_n(&rows(i, first), slice.get_column_count(), &slice(i, 0));
                                    });
  mirror_upper_triangle(products);
  return products;
}

Matrix compute_row_products(const Encoder& encoder, const Inputs& inputs, Rows rows) {
  Matrix products =
      sum_over_slices(rows.size(), encoder.fill_values.size(), [&](std::size_t first, MatrixView slice) {
        encode_numeric_features(encoder, inputs, rows, first, slice);
      });
  std::vector<std::int32_t> codes(rows.size());
  for (std::size_t category = 0; category < inputs.codes.get_column_count(); ++category) {
    std::ranges::transform(rows, codes.begin(), [&](Row row) { return inputs.codes(row, category); });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = i; j < rows.size(); ++j) products(i, j) += codes[i] == codes[j] ? 1 : 0;
    }
  }
  mirror_upper_triangle(products);
  return products;
}

std::optional<Matrix> compute_cholesky_coordinates(Matrix products, std::size_t count) {
  constexpr double max_condition_number = 1e6;
  auto square = as_eigen(products.as_view());
  square.array() += square.diagonal().head(count).mean() / static_cast<double>(count);
  if (!square.allFinite()) return std::nullopt;
  const double norm = square.cwiseAbs().rowwise().sum().maxCoeff();
  if (!factor_cholesky(products) || !(norm * estimate_inverse_norm(products) < max_condition_number))
    return std::nullopt;
  Matrix coordinates(products.get_row_count(), count);
  as_eigen(coordinates.as_view()) = square.topRows(count).triangularView<Eigen::Upper>().transpose();
  return coordinates;
}

Dataset make_coordinate_dataset(const Dataset& data, Rows rows, Matrix coordinates) {
  return {.schema = {.numeric_features = std::vector<NumericFeature>(coordinates.get_column_count()),
                     .task = data.schema.task,
                     .classes = data.schema.classes},
          .inputs = Inputs::from_matrices(std::move(coordinates), {rows.size(), 0}),
          .target = gather_elements(data.target, rows),
          .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : rows)};
}

}  // namespace foldwise
