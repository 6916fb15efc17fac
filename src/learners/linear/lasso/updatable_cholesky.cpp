#include "learners/linear/lasso/updatable_cholesky.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/decompositions.h"
#include "core/eigen.h"
#include "foldwise/error.h"
#include "learners/linear/lasso/kernels.h"

namespace foldwise::linear {

void reserve_square(Matrix& square, std::size_t used, std::size_t size) {
  if (size <= square.get_row_count()) return;
  // Not a power of two, which would put a column's entries in few cache sets.
  const std::size_t side = (size * 3 / 2 + 16) / 16 * 16 + 8;
  Matrix larger(side, side, 0.0);
  for (std::size_t row = 0; row < used; ++row)
    std::copy_n(square.get_row(row).data(), used, larger.get_row(row).data());
  square = std::move(larger);
}

void UpdatableCholesky::append(MatrixView entries, std::span<const double> right_side,
                               std::span<const double> min_pivots) {
  const std::size_t old_size = size_;
  const std::size_t count = entries.get_row_count();
  reserve_square(storage_, old_size, old_size + count);
  substitute_forward(get_factor(), entries);
  for (std::size_t i = 0; i < count; ++i, ++size_) {
    const auto column = as_eigen_vector(entries.get_row(i).first(size_));
    const double pivot = std::sqrt(std::max(entries(i, size_) - column.squaredNorm(), min_pivots[i]));
    entries(i, size_) = pivot;
    for (std::size_t later = i + 1; later < count; ++later) {
      entries(later, size_) -= column.dot(as_eigen_vector(entries.get_row(later).first(size_)));
      entries(later, size_) /= pivot;
    }
    forward_solution_.push_back((right_side[i] - column.dot(as_eigen_vector(forward_solution_))) / pivot);
  }
  for (std::size_t row = 0; row < size_; ++row) {
    for (std::size_t column = std::max(row, old_size); column < size_; ++column)
      storage_(row, column) = entries(column - old_size, row);
  }
}

// Without its column, U has one entry below the diagonal in each later column. Rotations clear them.
void UpdatableCholesky::remove(std::size_t index) {
  for (std::size_t row = 0; row <= index; ++row) {
    double* const entries = storage_.get_row(row).data();
    std::copy(entries + index + 1, entries + size_, entries + index);
  }
  --size_;
  for (std::size_t row = index; row < size_; ++row) {
    const double top = storage_(row, row);
    const double below = storage_(row + 1, row + 1);
    const double length = std::sqrt(top * top + below * below);
    const double cosine = top / length;
    const double sine = below / length;
    rotate_and_shift({&storage_(row, row), size_ - row}, &storage_(row + 1, row), cosine, sine);
    const double first = forward_solution_[row];
    const double second = forward_solution_[row + 1];
    forward_solution_[row] = cosine * first + sine * second;
    forward_solution_[row + 1] = cosine * second - sine * first;
  }
  forward_solution_.pop_back();
}

void UpdatableCholesky::reset(ConstMatrixView square, std::span<const double> diagonal) {
  size_ = diagonal.size();
  reserve_square(storage_, 0, size_);
  for (std::size_t row = 0; row < size_; ++row) {
    std::copy_n(&square(row, row), size_ - row, &storage_(row, row));
    storage_(row, row) = diagonal[row];
  }
  if (!factor_cholesky(storage_.as_view().slice_rows(0, size_).slice_columns(0, size_)))
    throw FitError("the columns are too nearly dependent to solve for; use a stronger penalty");
}

void UpdatableCholesky::set_right_side(std::vector<double> right_side) {
  forward_solution_ = std::move(right_side);
  substitute_forward(get_factor(), as_single_row<double>(forward_solution_));
}

void UpdatableCholesky::solve(std::vector<double>& solution) const {
  solution = forward_solution_;
  substitute_backward(get_factor(), solution);
}

}  // namespace foldwise::linear
