#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "data/centred_products.h"
#include "data/column_transpose.h"
#include "data/order_statistics.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// Entry (i, j) is 100 i + j.
Matrix make_numbered_matrix(std::size_t row_count, std::size_t column_count) {
  Matrix values(row_count, column_count);
  for (std::size_t i = 0; i < row_count; ++i) {
    for (std::size_t j = 0; j < column_count; ++j) values(i, j) = 100.0 * i + j;
  }
  return values;
}

std::vector<const double*> list_row_starts(const Matrix& values) {
  std::vector<const double*> starts(values.get_row_count());
  for (std::size_t i = 0; i < starts.size(); ++i) starts[i] = &values(i, 0);
  return starts;
}

TEST(ColumnTranspose, CopiesEveryValueOnEveryVectorTarget) {
  constexpr std::size_t first_row = 3;
  const Matrix columns = make_numbered_matrix(11, first_row + 263);
  for_each_vector_target([&] {
    Matrix rows(263, 11);
    EXPECT_FALSE(transpose_columns(list_row_starts(columns), first_row, rows));
    std::size_t wrong_count = 0;
    for (std::size_t i = 0; i < 263; ++i) {
      for (std::size_t j = 0; j < 11; ++j) wrong_count += rows(i, j) != 100.0 * j + first_row + i ? 1 : 0;
    }
    EXPECT_EQ(wrong_count, 0);
  });
}

TEST(ColumnTranspose, FindsAnInfinityAtAnyIndexAndIgnoresMissingValues) {
  for_each_vector_target([&] {
    for (std::size_t index = 0; index < 45; ++index) {
      for (const double value : {-HUGE_VAL, HUGE_VAL, missing}) {
        Matrix columns = make_numbered_matrix(5, 9);
        columns.get_values()[index] = value;
        Matrix rows(9, 5);
        EXPECT_EQ(transpose_columns(list_row_starts(columns), 0, rows), std::isinf(value));
        EXPECT_EQ(contains_infinity(columns), std::isinf(value));
        EXPECT_EQ(contains_infinity(columns.as_view().slice_columns(0, 8)),
                  std::isinf(value) && index % 9 < 8);
      }
    }
  });
}

TEST(CentredProducts, MatchTheirDefinitionForEveryWidthOnEveryVectorTarget) {
  const std::vector<Row> rows = {4, 0, 2};
  for (std::size_t width = 1; width <= 13; ++width) {
    Matrix values = make_numbered_matrix(5, width);
    values(2, width - 1) = missing;
    const std::vector<double> origin(width, 7);
    const std::vector<double> slopes = make_indices<double>(width + 1);
    std::vector<double> expected(rows.size(), 1);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < width; ++j)
        expected[i] += std::isnan(values(rows[i], j)) ? 0 : (values(rows[i], j) - 7) * slopes[j + 1];
    }
    for_each_vector_target([&] {
      std::vector<double> sums(rows.size(), 1);
      add_centred_products(values, rows, origin, std::span(slopes).subspan(1), sums);
      EXPECT_EQ(sums, expected) << width;
    });
  }
}

TEST(OrderStatistics, AreTheSortedValuesWithTiesOutliersAndInfinities) {
  Random random(0, "test");
  std::vector<double> normal(700);
  for (double& value : normal) value = random.draw_normal();
  std::vector<double> tied = normal;
  for (double& value : tied) value = std::round(value);
  std::vector<double> extreme = normal;
  extreme[1] = HUGE_VAL;
  extreme[2] = -1e308;
  std::vector<double> infinite_range = extreme;
  infinite_range[0] = HUGE_VAL;
  for (std::vector<double> values : {normal, tied, extreme, infinite_range, std::vector(9, 2.0), {5.0}}) {
    const std::vector<std::size_t> ranks = {0, values.size() / 3, values.size() / 2, values.size() - 1};
    const std::vector<double> actual = select_order_statistics(values, ranks);
    std::ranges::sort(values);
    ASSERT_EQ(actual.size(), ranks.size());
    for (std::size_t i = 0; i < ranks.size(); ++i) EXPECT_EQ(actual[i], values[ranks[i]]);
  }
}

}  // namespace
}  // namespace foldwise::testing
