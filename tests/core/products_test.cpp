#include "core/products.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "core/random.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

// Small integers, so that every order of summing is exact. The view lies inside a larger matrix: its
// stride differs from its width, and a stray write shows in the margin.
struct PaddedMatrix {
  PaddedMatrix(std::size_t rows, std::size_t columns, Random& random) : storage(rows + 2, columns + 3) {
    for (double& value : storage.get_values()) value = static_cast<double>(random.draw_below(19)) - 9;
  }
  [[nodiscard]] MatrixView as_view() {
    return storage.as_view()
        .slice_rows(1, storage.get_row_count() - 2)
        .slice_columns(1, storage.get_column_count() - 3);
  }
  Matrix storage;
};

void expect_naive_product(std::array<std::size_t, 3> shape, Transpose transpose, WriteMode write_mode) {
  const auto [rows, columns, depth] = shape;
  const bool is_left_transposed = transpose == Transpose::left;
  const bool is_right_transposed = transpose == Transpose::right;
  Random random(0, "product", {rows, columns, depth});
  PaddedMatrix left(is_left_transposed ? depth : rows, is_left_transposed ? rows : depth, random);
  PaddedMatrix right(is_right_transposed ? columns : depth, is_right_transposed ? depth : columns, random);
  PaddedMatrix result(rows, columns, random);
  PaddedMatrix expected = result;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      double& sum = expected.as_view()(row, column);
      if (write_mode == WriteMode::overwrite) sum = 0;
      for (std::size_t step = 0; step < depth; ++step) {
        sum += (is_left_transposed ? left.as_view()(step, row) : left.as_view()(row, step)) *
               (is_right_transposed ? right.as_view()(column, step) : right.as_view()(step, column));
      }
    }
  }
  multiply_matrices(left.as_view(), right.as_view(), result.as_view(), transpose, write_mode);
  EXPECT_TRUE(std::ranges::equal(result.storage.get_values(), expected.storage.get_values()))
      << rows << " x " << columns << " x " << depth;
}

TEST(Products, MultiplyEqualsTheNaiveSumsForEveryShapeAndTouchesNothingElse) {
  std::vector<std::array<std::size_t, 3>> shapes = {{0, 3, 2},    {3, 0, 2},     {3, 2, 0},   {7, 33, 128},
                                                    {5, 70, 301}, {391, 9, 130}, {3, 5, 4101}};
  for (std::size_t rows = 1; rows <= 7; ++rows) {
    for (const std::size_t columns : {1, 8, 13, 23, 32, 35}) shapes.push_back({rows, columns, rows + 1});
    shapes.push_back({rows, rows + 2, 36 + rows});
  }
  for_each_vector_target([&] {
    for (const auto& shape : shapes) {
      for (const Transpose transpose : {Transpose::neither, Transpose::left, Transpose::right}) {
        expect_naive_product(shape, transpose, WriteMode::overwrite);
        expect_naive_product(shape, transpose, WriteMode::add);
      }
    }
  });
}

void expect_naive_gram(std::size_t count, std::size_t width) {
  Random random(0, "gram", {count, width});
  PaddedMatrix rows(count, width, random);
  PaddedMatrix gram(width, width, random);
  PaddedMatrix expected = gram;
  for (std::size_t first = 0; first < width; ++first) {
    for (std::size_t second = first; second < width; ++second) {
      double& sum = expected.as_view()(first, second);
      for (std::size_t row = 0; row < count; ++row)
        sum += rows.as_view()(row, first) * rows.as_view()(row, second);
      expected.as_view()(second, first) = sum;
    }
  }
  add_gram(rows.as_view(), gram.as_view());
  mirror_upper_triangle(gram.as_view());
  EXPECT_TRUE(std::ranges::equal(gram.storage.get_values(), expected.storage.get_values()))
      << count << " x " << width;
}

TEST(Products, GramAddsTheCrossProductsOfTheColumns) {
  for_each_vector_target([] {
    for (const std::size_t width : {0, 1, 7, 8, 31, 32, 33, 75}) {
      for (const std::size_t count : {0, 1, 131}) expect_naive_gram(count, width);
    }
    expect_naive_gram(3, 421);
  });
}

TEST(Products, UpperProductAddsWhatMultiplyDoesFromTheDiagonalOn) {
  for_each_vector_target([] {
    for (const Transpose transpose : {Transpose::left, Transpose::right}) {
      for (const std::size_t size : {1, 33, 203}) {
        Random random(0, "upper", {size});
        const bool by_columns = transpose == Transpose::left;
        PaddedMatrix left(by_columns ? 19 : size, by_columns ? size : 19, random);
        PaddedMatrix right(left.as_view().get_row_count(), left.as_view().get_column_count(), random);
        PaddedMatrix square(size, size, random);
        PaddedMatrix expected = square;
        multiply_matrices(left.as_view(), right.as_view(), expected.as_view(), transpose, WriteMode::add);
        add_upper_product(left.as_view(), right.as_view(), square.as_view(), transpose);
        mirror_upper_triangle(expected.as_view());
        mirror_upper_triangle(square.as_view());
        EXPECT_TRUE(std::ranges::equal(square.storage.get_values(), expected.storage.get_values())) << size;
      }
    }
  });
}

}  // namespace
}  // namespace foldwise::testing
