// LAPACK is column-major, so it sees each of our matrices transposed: our upper triangle is its lower one.
#include "core/decompositions.h"

#include <lapack.h>

#include <algorithm>
#include <cmath>

#include "core/products.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

// A view's shape as LAPACK takes it: by address, and with no stride of zero.
struct LapackShape {
  explicit LapackShape(ConstMatrixView view)
      : rows(static_cast<lapack_int>(view.get_row_count())),
        columns(static_cast<lapack_int>(view.get_column_count())),
        stride(static_cast<lapack_int>(std::max<std::size_t>(view.get_stride(), 1))) {}

  lapack_int rows;
  lapack_int columns;
  lapack_int stride;
};

// Runs routine(work, &work_size) twice: to ask how much working space it needs, and then with that space.
void run_with_workspace(const auto& routine) {
  double required_size = 0;
  lapack_int size = -1;
  routine(&required_size, &size);
  size = std::max<lapack_int>(1, static_cast<lapack_int>(required_size));
  Buffer<double> work(size);
  routine(work.data(), &size);
}

void require_solvable(bool is_solvable) {
  if (!is_solvable) throw FitError("the numbers are too large to square; rescale the largest columns");
}

// LAPACK prints to standard output when it meets a NaN.
void require_finite(std::span<const double> values) {
  require_solvable(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }));
}

SvdResult allocate_svd_result(ConstMatrixView matrix) {
  const std::size_t count = std::min(matrix.get_row_count(), matrix.get_column_count());
  return {{matrix.get_row_count(), count}, std::vector<double>(count), {count, matrix.get_column_count()}};
}

}  // namespace

bool factor_cholesky(MatrixView square) {
  const LapackShape shape(square);
  lapack_int status = 0;
  LAPACK_dpotrf("L", &shape.rows, square.data(), &shape.stride, &status);
  // OpenBLAS does not stop at a NaN, but passes it on to the last pivot.
  return status == 0 && (shape.rows == 0 || std::isfinite(square(shape.rows - 1, shape.rows - 1)));
}

void solve_cholesky(ConstMatrixView factor, MatrixView right_sides) {
  const LapackShape shape(factor);
  const LapackShape sides(right_sides);
  lapack_int status = 0;
  LAPACK_dpotrs("L", &shape.rows, &sides.rows, factor.data(), &shape.stride, right_sides.data(),
                &sides.stride, &status);
}

double estimate_inverse_norm(ConstMatrixView factor) {
  const LapackShape shape(factor);
  std::vector<double> work(3 * factor.get_row_count());
  std::vector<lapack_int> index_work(factor.get_row_count());
  const double unit_norm = 1;
  double reciprocal = 0;
  lapack_int status = 0;
  LAPACK_dpocon("L", &shape.rows, factor.data(), &shape.stride, &unit_norm, &reciprocal, work.data(),
                index_work.data(), &status);
  return 1 / reciprocal;
}

SymmetricEigen compute_symmetric_eigen(Matrix square) {
  for (std::size_t row = 0; row < square.get_row_count(); ++row)
    require_finite(square.get_row(row).subspan(row));
  const LapackShape shape(square);
  std::vector<double> values(square.get_row_count());
  const lapack_int index_size = 3 + 5 * shape.rows;
  std::vector<lapack_int> index_work(index_size);
  lapack_int status = 0;
  run_with_workspace([&](double* work, const lapack_int* size) {
    LAPACK_dsyevd("V", "L", &shape.rows, square.data(), &shape.stride, values.data(), work, size,
                  index_work.data(), &index_size, &status);
  });
  require_solvable(status == 0);
  return {std::move(values), std::move(square)};
}

SvdResult compute_svd(Matrix matrix) {
  require_finite(matrix.get_values());
  SvdResult result = allocate_svd_result(matrix);
  const LapackShape shape(matrix);
  const LapackShape left(result.left);
  std::vector<lapack_int> index_work(8 * result.values.size());
  lapack_int status = 0;
  run_with_workspace([&](double* work, const lapack_int* size) {
    LAPACK_dgesdd("S", &shape.columns, &shape.rows, matrix.data(), &shape.stride, result.values.data(),
                  result.right.data(), &shape.stride, result.left.data(), &left.stride, work, size,
                  index_work.data(), &status);
  });
  require_solvable(status == 0);
  return result;
}

SvdResult compute_jacobi_svd(Matrix matrix) {
  require_finite(matrix.get_values());
  SvdResult result = allocate_svd_result(matrix);
  const LapackShape shape(matrix);
  const LapackShape left(result.left);
  // This routine cannot be asked for its working space. Its manual gives the first terms; the last is for
  // blocks.
  const lapack_int size =
      2 * shape.rows * shape.rows + 6 * shape.rows + 64 * (shape.rows + shape.columns + 1);
  Buffer<double> work(size);
  std::vector<lapack_int> index_work(shape.columns + 3 * shape.rows + 3);
  lapack_int status = 0;
  LAPACK_dgejsv("F", "U", "V", "N", "N", "N", &shape.columns, &shape.rows, matrix.data(), &shape.stride,
                result.values.data(), result.right.data(), &shape.stride, result.left.data(), &left.stride,
                work.data(), &size, index_work.data(), &status);
  require_solvable(status == 0);
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) {
    result.values[row] *= work[0] / work[1];
    for (std::size_t column = 0; column < row; ++column)
      std::swap(result.left(row, column), result.left(column, row));
  }
  return result;
}

}  // namespace foldwise
