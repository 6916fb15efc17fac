// The algorithms that only larger tables reach: blocked products, low-rank paths and the lasso's working set.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "learners/linear/block_products.h"
#include "learners/linear/lasso/path.h"
#include "learners/linear/lasso/wide_columns.h"
#include "learners/linear/ridge/low_rank_path.h"
#include "learners/linear/ridge/solve.h"
#include "linear_support.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

Matrix draw_integer_matrix(std::size_t row_count, std::size_t column_count) {
  Random random(row_count, "integer matrix", {column_count});
  Matrix matrix(row_count, column_count);
  std::ranges::generate(matrix.get_values(), [&] { return static_cast<double>(random.draw_below(9)) - 4; });
  return matrix;
}

std::vector<double> make_geometric_alphas(double first, double ratio, std::size_t count) {
  std::vector<double> alphas(count);
  for (std::size_t i = 0; i < count; ++i) alphas[i] = first * std::pow(ratio, i);
  return alphas;
}

TEST(BlockProducts, EqualPlainLoopsOnEveryVectorTarget) {
  for (const std::size_t width : {8, 16, 32, 56}) {
    const Matrix block = draw_integer_matrix(104, width);
    const Matrix right = draw_integer_matrix(width, width);
    Matrix expected_gram(width, width, 1.0);
    Matrix expected_product(block.get_row_count(), width, 1.0);
    for (std::size_t row = 0; row < block.get_row_count(); ++row) {
      for (std::size_t i = 0; i < width; ++i) {
        for (std::size_t j = 0; j < width; ++j) {
          expected_gram(i, j) += block(row, i) * block(row, j);
          expected_product(row, j) += block(row, i) * right(i, j);
        }
      }
    }
    const std::vector<Row> upcoming_rows = make_indices(width + 3);
    for_each_vector_target([&] {
      Matrix gram(width, width, 1.0);
      Matrix product(block.get_row_count(), width, 1.0);
      linear::add_block_gram(block.as_view().slice_rows(0, 3), gram, {});
      linear::add_block_gram(block.as_view().slice_rows(3, 101), gram, {block, upcoming_rows});
      linear::add_block_product(block, right, product, {block, upcoming_rows});
      for (std::size_t i = 0; i < width; ++i)
        EXPECT_TRUE(std::ranges::equal(gram.get_row(i).subspan(i), expected_gram.get_row(i).subspan(i)));
      EXPECT_TRUE(std::ranges::equal(product.get_values(), expected_product.get_values()));
    });
  }
}

TEST(LowRankPath, PredictsWhatTheFullCoefficientsDo) {
  const Dataset data = make_random_dataset({.row_count = 301,
                                            .numeric_count = 91,
                                            .level_counts = {3, 5},
                                            .missing_fraction = 0.02,
                                            .has_weights = true,
                                            .has_constant_columns = true});
  const std::vector<Row> rows = make_indices(data.get_row_count());
  for (const Row row : rows) get_numeric_value(data, row, 4) *= 30;
  const linear::Design design(data.schema);
  const std::vector<double> alphas = make_geometric_alphas(1e-3, 1.13, 120);
  for (const Scaling scaling : {Scaling::standard, Scaling::none}) {
    const linear::NormalEquations equations(design, linear::compute_moments(data, design, rows), scaling);
    const Matrix solutions = linear::solve_normal_equations(
        data, equations, alphas, [&] { return make_indices(data.get_row_count()); });
    const auto path = linear::LowRankPath::try_compress(equations, solutions, rows.size());
    ASSERT_TRUE(path.has_value());
    Matrix actual(alphas.size(), rows.size());
    Matrix expected(alphas.size(), rows.size());
    path->predict(data.inputs, rows, actual);
    equations.columns.make_coefficients(solutions, equations.target_mean)
        .predict(data.inputs, rows, expected);
    EXPECT_TRUE(std::ranges::equal(actual.get_values(), expected.get_values(),
                                   [](double a, double b) { return std::abs(a - b) < 1e-10; }));
    // Unrelated solutions have no small basis.
    EXPECT_FALSE(linear::LowRankPath::try_compress(
        equations, draw_integer_matrix(alphas.size(), solutions.get_column_count()), rows.size()));
  }
}

TEST(WideColumns, BoundEveryProductTightlyOnEveryVectorTarget) {
  const Dataset data = make_random_dataset({.row_count = 37,
                                            .numeric_count = 131,
                                            .level_counts = {4},
                                            .missing_fraction = 0.05,
                                            .has_weights = true,
                                            .has_constant_columns = true});
  get_numeric_value(data, 3, 7) = -1e9;
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const linear::EncodedColumns encoding(linear::Design(data.schema), summarize_features(data, rows),
                                        Scaling::none);
  const linear::WeightedRows expected(data, encoding, rows, 0);
  for_each_vector_target([&] {
    std::vector<double> norms(encoding.get_count());
    std::vector<double> products(encoding.get_count());
    const linear::WideColumns columns(data, rows, encoding, expected.target, norms, products);
    Matrix vector(1, columns.get_padded_length(), 0.0);
    std::ranges::copy(expected.target, vector.data());
    const Matrix bounds = columns.compute_product_bounds(make_indices<std::uint32_t>(norms.size()), vector);
    const double target_norm = std::sqrt(
        std::inner_product(expected.target.begin(), expected.target.end(), expected.target.begin(), 0.0));
    for (std::size_t j = 0; j < norms.size(); ++j) {
      double product = 0;
      double scatter = 0;
      for (const Row row : rows) {
        product += expected.columns(row, j) * expected.target[row];
        scatter += expected.columns(row, j) * expected.columns(row, j);
      }
      ASSERT_NEAR(norms[j], std::sqrt(scatter), 1e-12 * norms[j]);
      ASSERT_NEAR(products[j], product, 1e-12 * norms[j] * target_norm);
      ASSERT_GE(bounds(0, j), std::abs(product) / norms[j]);
      ASSERT_LE(bounds(0, j), std::abs(product) / norms[j] + 1e-3 * target_norm);
    }
  });
}

// The copies of column 0 have the lowest margins, so they fill the working set, which then omits violations.
TEST(WideLasso, APathIsOptimalWhenNearCopiesFillTheWorkingSet) {
  Dataset data = make_random_dataset({.row_count = 30, .numeric_count = 600});
  const std::vector<Row> rows = make_indices(data.get_row_count());
  for (const Row row : rows) {
    for (std::size_t j = 1; j < 300; ++j)
      get_numeric_value(data, row, j) =
          get_numeric_value(data, row, 0) + 1e-3 * get_numeric_value(data, row, j);
    data.target[row] += 3 * get_numeric_value(data, row, 0);
  }
  const std::vector<double> alphas = make_geometric_alphas(3, 0.9, 50);
  const linear::Coefficients path = linear::fit_path(data, rows, {alphas, 1}, {.scaling = Scaling::none});
  Matrix predictions(alphas.size(), rows.size());
  path.predict(data.inputs, rows, predictions);
  EXPECT_GT(std::ranges::count_if(path.slopes.get_row(alphas.size() - 1).subspan(300),
                                  [](double slope) { return slope != 0; }),
            10);
  for (std::size_t k = 0; k < alphas.size(); ++k) {
    for (std::size_t j = 0; j < path.slopes.get_column_count(); ++j) {
      double correlation = 0;
      for (const Row row : rows)
        correlation += data.inputs.numeric_values(row, j) * (data.target[row] - predictions(k, row)) / 30;
      if (path.slopes(k, j) == 0) {
        ASSERT_LE(std::abs(correlation), alphas[k] + 1e-7) << "alpha " << k << ", column " << j;
      } else {
        ASSERT_NEAR(correlation, std::copysign(alphas[k], path.slopes(k, j)), 1e-6);
      }
    }
  }
}

}  // namespace
}  // namespace foldwise::testing
