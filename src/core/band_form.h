// Solves (A + shift * I) x = b for many shifts of one symmetric matrix.
//
// Blocks of Householder reflections turn A into Q' A Q, a narrow band, in which each shift costs almost
// nothing. Unlike a tridiagonal form or an eigendecomposition, nearly all of that work is matrix products.
#pragma once

#include <span>
#include <vector>

#include "core/matrix.h"

namespace foldwise {

class BandForm {
 public:
  // Reads the upper triangle.
  explicit BandForm(Matrix square);

  // An upper bound on the largest eigenvalue, seldom over three times it.
  [[nodiscard]] double compute_norm() const;
  // Whether A + shift * I is positive definite.
  [[nodiscard]] bool is_positive_definite(double shift) const;
  // A row for each shift. One that does not leave the matrix positive definite gives a meaningless row.
  [[nodiscard]] Matrix solve(std::span<const double> right_side, std::span<const double> shifts) const;

 private:
  // I - scaled' * vectors, acting on as many of the last coordinates as those have columns.
  struct BlockReflector {
    Matrix vectors;
    Matrix scaled;

    // Zeroes all of `panel` but a triangle at its left.
    explicit BlockReflector(MatrixView panel);
    void apply_to_both_sides(MatrixView square) const;
  };

  std::vector<BlockReflector> reflectors_;
  // Row i holds the entries from the diagonal on, and zeros past the matrix's edge.
  Matrix band_;
};

}  // namespace foldwise
