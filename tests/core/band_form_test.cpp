#include "core/band_form.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "core/random.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// A reflection of diag(1, 2 ... size), which is dense and has those eigenvalues.
Matrix make_known_spectrum_matrix(std::size_t size, Random& random) {
  std::vector<double> normal(size);
  for (double& value : normal) value = random.draw_normal();
  const double length = std::sqrt(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0));
  double quadratic_form = 0;
  for (std::size_t i = 0; i < size; ++i) {
    normal[i] /= length;
    quadratic_form += (i + 1.0) * normal[i] * normal[i];
  }
  Matrix square(size, size);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < size; ++j)
      square(i, j) =
          (i == j ? i + 1.0 : 0) + normal[i] * normal[j] * (4 * quadratic_form - 2 * (i + j + 2.0));
  }
  return square;
}

void expect_solutions(std::size_t size) {
  SCOPED_TRACE(size);
  Random random(0, "band", {size});
  const Matrix square = make_known_spectrum_matrix(size, random);
  Matrix upper = square;
  for (std::size_t i = 0; i < size; ++i) std::fill_n(&upper(i, 0), i, 1e9);
  const BandForm band(upper);
  EXPECT_GE(band.compute_norm(), size - 1e-9);
  EXPECT_TRUE(band.is_positive_definite(-0.999));
  EXPECT_FALSE(band.is_positive_definite(-1.001));

  std::vector<double> right_side(size);
  for (double& value : right_side) value = random.draw_normal();
  const std::vector<double> shifts = {0, 1e6, -0.5, 3, 40};
  const Matrix solutions = band.solve(right_side, shifts);
  for (std::size_t k = 0; k < shifts.size(); ++k) {
    const std::span<const double> x = solutions.get_row(k);
    for (std::size_t i = 0; i < size; ++i)
      ASSERT_NEAR(std::inner_product(x.begin(), x.end(), &square(i, 0), shifts[k] * x[i]), right_side[i],
                  1e-11);
  }
}

TEST(BandForm, SolvesEveryShiftAndKeepsTheEigenvalues) {
  for_each_vector_target([] {
    for (const std::size_t size : {1, 2, 8, 9, 10, 17, 30, 131}) expect_solutions(size);
  });
  for (const std::size_t size : {259, 650}) expect_solutions(size);
}

}  // namespace
}  // namespace foldwise::testing
