#include "core/band_form.h"

#include <lapack.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/eigen.h"
#include "core/products.h"

namespace foldwise {
namespace {

// Four shifts are factorized together, one per SIMD lane.
using ShiftBatch = Eigen::Array<double, 4, 1>;

// A wider band makes the products quicker, and each shift slower.
std::size_t choose_bandwidth(std::size_t size) {
  if (size <= 256) return std::min<std::size_t>(size, 8);
  return size <= 640 ? 16 : 32;
}

// square * right, from the upper triangle of `square`.
Matrix multiply_symmetric(MatrixView square, ConstMatrixView right) {
  constexpr std::size_t block = 96;
  Matrix product(right.get_row_count(), right.get_column_count(), 0.0);
  for (std::size_t first = 0; first < square.get_row_count(); first += block) {
    const std::size_t rest = square.get_row_count() - first;
    const std::size_t count = std::min(block, rest);
    const MatrixView strip = square.slice_rows(first, count).slice_columns(first, rest);
    mirror_upper_triangle(strip.slice_columns(0, count));
    multiply_matrices(strip, right.slice_rows(first, rest), product.as_view().slice_rows(first, count),
                      Transpose::neither, WriteMode::add);
    multiply_matrices(strip.slice_columns(count, rest - count), right.slice_rows(first, count),
                      product.as_view().slice_rows(first + count, rest - count), Transpose::left,
                      WriteMode::add);
  }
  return product;
}

// Subtracts (rows * first') * second from the last columns of `rows`.
void apply_reflector(MatrixView rows, const Matrix& first, const Matrix& second) {
  const MatrixView last =
      rows.slice_columns(rows.get_column_count() - first.get_column_count(), first.get_column_count());
  Matrix projections(rows.get_row_count(), first.get_row_count());
  multiply_matrices(last, first, projections, Transpose::right);
  as_eigen_vector(projections.get_values()) *= -1;
  multiply_matrices(projections, second, last, Transpose::neither, WriteMode::add);
}

// Gaussian elimination of a shifted band, which needs no pivoting while it is positive definite.
class BandElimination {
 public:
  explicit BandElimination(const Matrix& band)
      : band_(band),
        width_(band.get_column_count()),
        upper_((band.get_row_count() + width_) * width_, ShiftBatch::Zero()) {}

  // Returns whether every pivot was positive.
  bool factorize(const ShiftBatch& shifts) {
    std::ranges::transform(band_.get_values(), upper_.begin(),
                           [](double entry) { return ShiftBatch(ShiftBatch::Constant(entry)); });
    bool is_definite = true;
    for (std::size_t i = 0; i < band_.get_row_count(); ++i) {
      ShiftBatch* const row = &upper_[i * width_];
      is_definite = is_definite && (row[0] + shifts > 0).all();
      row[0] = (row[0] + shifts).inverse();
      for (std::size_t below = 1; below < width_; ++below) {
        const ShiftBatch multiple = row[below] * row[0];
        ShiftBatch* const other = row + below * width_ - below;
        for (std::size_t j = below; j < width_; ++j) other[j] -= multiple * row[j];
      }
    }
    return is_definite;
  }

  [[nodiscard]] std::vector<ShiftBatch> solve(std::span<const double> right_side) const {
    std::vector<ShiftBatch> values(band_.get_row_count() + width_, ShiftBatch::Zero());
    for (std::size_t i = 0; i < band_.get_row_count(); ++i) {
      const ShiftBatch* const row = &upper_[i * width_];
      values[i] += right_side[i];
      const ShiftBatch multiple = values[i] * row[0];
      for (std::size_t j = 1; j < width_; ++j) values[i + j] -= multiple * row[j];
    }
    for (std::size_t i = band_.get_row_count(); i-- > 0;) {
      const ShiftBatch* const row = &upper_[i * width_];
      ShiftBatch rest = values[i];
      for (std::size_t j = width_ - 1; j > 0; --j) rest -= row[j] * values[i + j];
      values[i] = rest * row[0];
    }
    return values;
  }

 private:
  const Matrix& band_;
  std::size_t width_;
  // Laid out as the band, with each pivot inverted, and padding rows so that the last updates stay in bounds.
  std::vector<ShiftBatch> upper_;
};

}  // namespace

BandForm::BlockReflector::BlockReflector(MatrixView panel)
    : vectors(std::min(panel.get_row_count(), panel.get_column_count()), panel.get_column_count()),
      scaled(vectors.get_row_count(), vectors.get_column_count()) {
  // LAPACK sees the panel transposed, and factors it as QR.
  const auto length = static_cast<lapack_int>(panel.get_column_count());
  const auto height = static_cast<lapack_int>(panel.get_row_count());
  const auto stride = static_cast<lapack_int>(panel.get_stride());
  const auto count = static_cast<lapack_int>(vectors.get_row_count());
  Matrix triangle(count, count, 0.0);
  Matrix work(count, height);
  lapack_int status = 0;
  LAPACK_dgeqrt(&length, &height, &count, panel.data(), &stride, triangle.data(), &count, work.data(),
                &status);
  as_eigen(vectors.as_view()) = as_eigen(panel.slice_rows(0, count)).triangularView<Eigen::UnitUpper>();
  multiply_matrices(triangle, vectors, scaled);
}

// With V the vectors and U the scaled ones, as columns, A is updated to A - W V' - V W', where
// W = A U - V (U' A U) / 2.
void BandForm::BlockReflector::apply_to_both_sides(MatrixView square) const {
  const std::size_t count = vectors.get_row_count();
  const std::size_t size = vectors.get_column_count();
  Matrix columns(size, count);
  as_eigen(columns.as_view()) = as_eigen(scaled.as_view()).transpose();
  const Matrix square_times_scaled = multiply_symmetric(square, columns);
  Matrix inner(count, count);
  multiply_matrices(scaled, square_times_scaled, inner);
  as_eigen_vector(inner.get_values()) /= 2;

  // V', -W' and V' again: the first two times the last two is the whole change.
  Matrix stack(3 * count, size);
  const auto get_stack_rows = [&](std::size_t first, std::size_t block_count) {
    return stack.as_view().slice_rows(first * count, block_count * count);
  };
  as_eigen(get_stack_rows(0, 1)) = as_eigen(get_stack_rows(2, 1)) = as_eigen(vectors.as_view());
  as_eigen(get_stack_rows(1, 1)) = -as_eigen(square_times_scaled.as_view()).transpose();
  multiply_matrices(inner, vectors, get_stack_rows(1, 1), Transpose::neither, WriteMode::add);
  add_upper_product(get_stack_rows(0, 2), get_stack_rows(1, 2), square, Transpose::left);
}

BandForm::BandForm(Matrix square)
    : band_(square.get_row_count(), choose_bandwidth(square.get_row_count()) + 1, 0.0) {
  const std::size_t size = square.get_row_count();
  const std::size_t width = band_.get_column_count() - 1;
  for (std::size_t next = width; next + 1 < size; next += width) {
    const MatrixView right = square.as_view().slice_columns(next, size - next);
    reflectors_.emplace_back(right.slice_rows(next - width, width))
        .apply_to_both_sides(right.slice_rows(next, size - next));
  }
  for (std::size_t i = 0; i < size; ++i)
    std::copy_n(&square(i, i), std::min(width + 1, size - i), &band_(i, 0));
}

double BandForm::compute_norm() const {
  std::vector<double> sums(band_.get_row_count() + band_.get_column_count(), 0.0);
  for (std::size_t i = 0; i < band_.get_row_count(); ++i) {
    sums[i] += as_eigen_vector(band_.get_row(i)).lpNorm<1>();
    for (std::size_t j = 1; j < band_.get_column_count(); ++j) sums[i + j] += std::abs(band_(i, j));
  }
  return as_eigen_vector(sums).maxCoeff<Eigen::PropagateNaN>();
}

bool BandForm::is_positive_definite(double shift) const {
  return BandElimination(band_).factorize(ShiftBatch::Constant(shift));
}

Matrix BandForm::solve(std::span<const double> right_side, std::span<const double> shifts) const {
  Matrix rotated(1, band_.get_row_count());
  std::ranges::copy(right_side, rotated.data());
  for (const BlockReflector& block : reflectors_) apply_reflector(rotated, block.scaled, block.vectors);

  Matrix solutions(shifts.size(), band_.get_row_count());
  BandElimination elimination(band_);
  for (std::size_t first = 0; first < shifts.size(); first += ShiftBatch::SizeAtCompileTime) {
    const std::size_t count = std::min<std::size_t>(ShiftBatch::SizeAtCompileTime, shifts.size() - first);
    ShiftBatch batch_shifts = ShiftBatch::Constant(shifts[first]);
    std::copy_n(&shifts[first], count, batch_shifts.data());
    elimination.factorize(batch_shifts);
    const std::vector<ShiftBatch> values = elimination.solve(rotated.get_row(0));
    for (std::size_t lane = 0; lane < count; ++lane) {
      for (std::size_t i = 0; i < band_.get_row_count(); ++i) solutions(first + lane, i) = values[i][lane];
    }
  }
  for (const BlockReflector& block : std::views::reverse(reflectors_))
    apply_reflector(solutions, block.vectors, block.scaled);
  return solutions;
}

}  // namespace foldwise
