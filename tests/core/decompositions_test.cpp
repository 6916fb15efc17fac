#include "core/decompositions.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/rows.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

Matrix make_matrix(std::size_t rows, std::initializer_list<double> values) {
  Matrix matrix(rows, values.size() / rows);
  std::ranges::copy(values, matrix.data());
  return matrix;
}

void expect_values(std::span<const double> actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-13) << i;
}

TEST(Decompositions, CholeskySolvesFromTheUpperTriangle) {
  Matrix square = make_matrix(2, {4, 2, missing, 10});
  ASSERT_TRUE(factor_cholesky(square));
  Matrix sides = make_matrix(3, {8, 22, 4, 2, 0, 0});
  solve_cholesky(square, sides);
  expect_values(sides.get_values(), {1, 2, 1, 0, 0, 0});
}

TEST(Decompositions, CholeskyRejectsNonPositiveDefiniteInput) {
  for (const double corner : {3.0, missing}) {
    Matrix square = make_matrix(2, {1, corner, 0, 1});
    EXPECT_FALSE(factor_cholesky(square));
  }
}

TEST(Decompositions, EigenvectorsAreRowsWithAscendingValues) {
  const SymmetricEigen eigen = compute_symmetric_eigen(make_matrix(2, {5, 2, missing, 2}));
  expect_values(eigen.values, {1, 6});
  EXPECT_NEAR(eigen.vectors(1, 0) / eigen.vectors(1, 1), 2, 1e-13);
  EXPECT_THROW((void)compute_symmetric_eigen(make_matrix(1, {missing})), FitError);
}

TEST(Decompositions, SingularVectorsRebuildTheMatrix) {
  const Matrix matrix = make_matrix(3, {1, 2, 3, 4, 0, -1, 5, 2, 7, 1, 1, 0});
  for (const SvdResult& parts : {compute_svd(matrix), compute_jacobi_svd(matrix)}) {
    std::vector<double> rebuilt(12, 0.0);
    for (std::size_t index = 0; index < 12; ++index) {
      for (std::size_t k = 0; k < 3; ++k)
        rebuilt[index] += parts.left(index / 4, k) * parts.values[k] * parts.right(k, index % 4);
    }
    expect_values(matrix.get_values(), rebuilt);
  }
}

TEST(Decompositions, GradedValuesMultiplyToTheDeterminant) {
  const SvdResult parts =
      compute_jacobi_svd(make_matrix(3, {1e-20, 1, 1e20, 2e-20, 3, 1e20, 1e-20, 1, 3e20}));
  EXPECT_NEAR(parts.values[0] * parts.values[1] * parts.values[2], 2, 1e-12);
}

}  // namespace
}  // namespace foldwise
