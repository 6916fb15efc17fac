#include "learners/linear/slope_bands.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "core/random.h"

namespace foldwise::testing {
namespace {

TEST(SlopeBands, AddThePlainProductsWhetherBandsAreEmptySparseOrDense) {
  // Every 24 functions use one column in this many.
  constexpr std::array<std::size_t, 6> spacings = {100, 7, 1, 1, 5, 1};
  Random random(0, "bands");
  const auto draw_small_integer = [&] { return static_cast<double>(random.draw_below(9)) - 4; };
  Matrix slopes(130, 40, 0.0);
  Matrix rows(11, 40);
  std::ranges::generate(rows.get_values(), draw_small_integer);
  Matrix expected(slopes.get_row_count(), rows.get_row_count(), 1.0);
  for (std::size_t function = 0; function < slopes.get_row_count(); ++function) {
    const std::size_t spacing = spacings[function / 24];
    for (std::size_t column = spacing - 1; column < slopes.get_column_count(); column += spacing) {
      slopes(function, column) = draw_small_integer();
      for (std::size_t row = 0; row < rows.get_row_count(); ++row)
        expected(function, row) += slopes(function, column) * rows(row, column);
    }
  }
  Matrix values(slopes.get_row_count(), rows.get_row_count(), 1.0);
  linear::SlopeBands(slopes).add_products(rows, values);
  EXPECT_TRUE(std::ranges::equal(values.get_values(), expected.get_values()));
}

}  // namespace
}  // namespace foldwise::testing
