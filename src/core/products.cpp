#include "core/products.h"

#include <cblas.h>

#include <algorithm>

#include "core/tiled_product.h"

namespace foldwise {
namespace {

// BLAS rejects a stride of zero, which an empty matrix has.
blasint get_blas_stride(ConstMatrixView view) {
  return static_cast<blasint>(std::max<std::size_t>(view.get_stride(), 1));
}

ProductProblem make_product(ConstMatrixView left, ConstMatrixView right, MatrixView result,
                            Transpose transpose, WriteMode write_mode) {
  return {.left = ProductOperand::from_view(left, transpose == Transpose::left),
          .right = ProductOperand::from_view(right, transpose == Transpose::right),
          .depth = transpose == Transpose::left ? left.get_row_count() : left.get_column_count(),
          .result = result,
          .should_accumulate = write_mode == WriteMode::add};
}

bool try_upper_tiles(ConstMatrixView left, ConstMatrixView right, MatrixView square, Transpose transpose) {
  ProductProblem product = make_product(left, right, square, transpose, WriteMode::add);
  product.is_upper_only = true;
  return square.get_row_count() == 0 || product.depth == 0 || try_tiled_product(product);
}

}  // namespace

void multiply_matrices(ConstMatrixView left, ConstMatrixView right, MatrixView result, Transpose transpose,
                       WriteMode write_mode) {
  if (result.get_row_count() == 0 || result.get_column_count() == 0) return;
  const ProductProblem product = make_product(left, right, result, transpose, write_mode);
  if (product.depth > 0 && try_tiled_product(product)) return;
  cblas_dgemm(CblasRowMajor, transpose == Transpose::left ? CblasTrans : CblasNoTrans,
              transpose == Transpose::right ? CblasTrans : CblasNoTrans, result.get_row_count(),
              result.get_column_count(), product.depth, 1.0, left.data(), get_blas_stride(left), right.data(),
              get_blas_stride(right), write_mode == WriteMode::add ? 1.0 : 0.0, result.data(),
              get_blas_stride(result));
}

void add_upper_product(ConstMatrixView left, ConstMatrixView right, MatrixView square, Transpose transpose) {
  if (try_upper_tiles(left, right, square, transpose)) return;
  constexpr std::size_t band_height = 96;
  for (std::size_t first = 0; first < square.get_row_count(); first += band_height) {
    const std::size_t remaining_count = square.get_row_count() - first;
    const std::size_t count = std::min(band_height, remaining_count);
    multiply_matrices(
        transpose == Transpose::left ? left.slice_columns(first, count) : left.slice_rows(first, count),
        transpose == Transpose::right ? right.slice_rows(first, remaining_count)
                                      : right.slice_columns(first, remaining_count),
        square.slice_rows(first, count).slice_columns(first, remaining_count), transpose, WriteMode::add);
  }
}

void add_gram(ConstMatrixView rows, MatrixView gram) {
  if (try_upper_tiles(rows, rows, gram, Transpose::left)) return;
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, rows.get_column_count(), rows.get_row_count(), 1.0,
              rows.data(), get_blas_stride(rows), 1.0, gram.data(), get_blas_stride(gram));
}

void mirror_upper_triangle(MatrixView square) {
  // A strip of columns is read a whole cache line at a time.
  constexpr std::size_t strip_width = 16;
  for (std::size_t first = 0; first < square.get_row_count(); first += strip_width) {
    const std::size_t last = std::min(square.get_row_count(), first + strip_width);
    for (std::size_t column = 0; column < last; ++column) {
      for (std::size_t row = std::max(first, column + 1); row < last; ++row)
        square(row, column) = square(column, row);
    }
  }
}

}  // namespace foldwise
