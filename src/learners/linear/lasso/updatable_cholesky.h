// A system U' U x = b that gains and loses equations, each in O(size^2). The solution z of U' z = b is
// updated with the Cholesky factor U, so solving after an update takes only the backward substitution.
#pragma once

#include <span>
#include <vector>

#include "core/matrix.h"

namespace foldwise::linear {

class UpdatableCholesky {
 public:
  // Appends an equation for each row of `entries`, which holds its matrix entries up to the diagonal and is
  // overwritten. `min_pivots` are positive lower bounds on the squared pivots.
  void append(MatrixView entries, std::span<const double> right_side, std::span<const double> min_pivots);
  void remove(std::size_t index);
  // Starts again from the upper triangle of `square`, with `diagonal` in place of its own. set_right_side
  // must follow. Throws FitError.
  void reset(ConstMatrixView square, std::span<const double> diagonal);
  void set_right_side(std::vector<double> right_side);
  void solve(std::vector<double>& solution) const;

 private:
  [[nodiscard]] ConstMatrixView get_factor() const {
    return storage_.as_view().slice_rows(0, size_).slice_columns(0, size_);
  }

  std::size_t size_ = 0;
  // U is the top left corner.
  Matrix storage_;
  // z.
  std::vector<double> forward_solution_;
};

// Makes a square matrix at least `size` wide, keeping its top left corner of `used` rows and columns.
void reserve_square(Matrix& square, std::size_t used, std::size_t size);

}  // namespace foldwise::linear
