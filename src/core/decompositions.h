// Matrix decompositions, by LAPACK. Each runs on the calling thread.
// A symmetric matrix is read from its upper triangle alone, which is what add_gram fills.
#pragma once

#include <vector>

#include "core/matrix.h"

namespace foldwise {

// Replaces the upper triangle with U, where square = U' * U. False if it is not positive definite.
[[nodiscard]] bool factor_cholesky(MatrixView square);

// Replaces each row b of `right_sides` with the x that solves U' * U * x = b.
void solve_cholesky(ConstMatrixView factor, MatrixView right_sides);

// An estimate of the 1-norm of the inverse of U' * U: about one over its smallest eigenvalue.
[[nodiscard]] double estimate_inverse_norm(ConstMatrixView factor);

// square = vectors' * diag(values) * vectors: each row is an eigenvector. The values ascend.
struct SymmetricEigen {
  std::vector<double> values;
  Matrix vectors;
};

// Throws FitError for a matrix that is not finite.
[[nodiscard]] SymmetricEigen compute_symmetric_eigen(Matrix square);

// matrix = left * diag(values) * right, with as many values as the shorter side. They descend.
struct SvdResult {
  Matrix left;
  std::vector<double> values;
  Matrix right;
};

// Each singular value is accurate relative to the largest. Throws FitError for a matrix that is not finite.
[[nodiscard]] SvdResult compute_svd(Matrix matrix);

// Slower than compute_svd, but keeps the relative accuracy of singular values that are small only through
// column scaling. Requires row count <= column count.
[[nodiscard]] SvdResult compute_jacobi_svd(Matrix matrix);

}  // namespace foldwise
