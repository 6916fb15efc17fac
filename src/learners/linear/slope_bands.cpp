#include "learners/linear/slope_bands.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/products.h"

namespace foldwise::linear {
namespace {

constexpr std::size_t functions_in_band = 24;
// Gathering one column costs about as much as multiplying it by this many functions.
constexpr std::size_t gather_cost = 12;

// The non-zero columns of `slopes`, or nullopt if gathering them would cost more than a dense product.
std::optional<std::vector<std::size_t>> find_sparse_support(ConstMatrixView slopes) {
  const std::size_t max_count =
      slopes.get_column_count() * slopes.get_row_count() / (slopes.get_row_count() + gather_cost);
  // A chunk of columns is summed row by row, which vectorizes and still stops early on dense slopes.
  constexpr std::size_t chunk_size = 256;
  std::vector<std::size_t> nonzero_columns;
  for (std::size_t first = 0; first < slopes.get_column_count(); first += chunk_size) {
    const std::size_t count = std::min(chunk_size, slopes.get_column_count() - first);
    std::array<double, chunk_size> magnitudes{};
    for (std::size_t function = 0; function < slopes.get_row_count(); ++function) {
      for (std::size_t i = 0; i < count; ++i) magnitudes[i] += std::abs(slopes(function, first + i));
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (magnitudes[i] != 0) nonzero_columns.push_back(first + i);
    }
    if (nonzero_columns.size() > max_count) return std::nullopt;
  }
  return nonzero_columns;
}

Matrix gather_columns(ConstMatrixView all, std::span<const std::size_t> columns) {
  Matrix gathered(all.get_row_count(), columns.size());
  for (std::size_t row = 0; row < all.get_row_count(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) gathered(row, i) = all(row, columns[i]);
  }
  return gathered;
}

}  // namespace

SlopeBands::SlopeBands(ConstMatrixView slopes) : slopes_(slopes) {
  for (std::size_t first = 0; first < slopes.get_row_count(); first += functions_in_band) {
    const ConstMatrixView band_slopes =
        slopes.slice_rows(first, std::min(functions_in_band, slopes.get_row_count() - first));
    if (const auto nonzero_columns = find_sparse_support(band_slopes)) {
      bands_.push_back({first, band_slopes.get_row_count(), false, *nonzero_columns,
                        gather_columns(band_slopes, *nonzero_columns)});
    } else if (!bands_.empty() && bands_.back().is_dense) {
      bands_.back().count += band_slopes.get_row_count();
    } else {
      bands_.push_back({first, band_slopes.get_row_count(), true});
    }
  }
}

void SlopeBands::add_products(ConstMatrixView rows, MatrixView values) const {
  for (const Band& band : bands_) {
    const MatrixView part = values.slice_rows(band.first, band.count);
    if (band.is_dense) {
      multiply_matrices(slopes_.slice_rows(band.first, band.count), rows, part, Transpose::right,
                        WriteMode::add);
    } else if (!band.nonzero_columns.empty()) {
      multiply_matrices(band.slopes, gather_columns(rows, band.nonzero_columns), part, Transpose::right,
                        WriteMode::add);
    }
  }
}

}  // namespace foldwise::linear
