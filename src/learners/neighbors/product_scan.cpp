// Search among few high-dimensional points, where quantizing them would cost more than all the queries. A
// matrix product of the unpacked points selects candidates, and exact distances rerank them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "core/products.h"
#include "learners/neighbors/search.h"

namespace foldwise::neighbors {
namespace {

// Work is parallel over points, because there are too few queries.
constexpr std::size_t point_block_size = 60;

double compute_squared_norm(std::span<const double> numeric_values) {
  const ConstMatrixView row(numeric_values.data(), 1, numeric_values.size());
  double norm = 0;
  multiply_matrices(row, row, {&norm, 1, 1}, Transpose::right);
  return norm;
}

// Adds queries * points' to `products`, and the points' squared norms to `norms` unless that is empty. Works
// on slices of columns that stay in the L2 cache.
void add_products_and_norms(ConstMatrixView queries, ConstMatrixView points, MatrixView products,
                            std::span<double> norms) {
  constexpr std::size_t slice_width = 768;
  // A product of so few rows needs no packed copy of the points.
  constexpr std::size_t max_query_count = 20;
  for (std::size_t column = 0; column < points.get_column_count(); column += slice_width) {
    const std::size_t width = std::min(slice_width, points.get_column_count() - column);
    const ConstMatrixView slice = points.slice_columns(column, width);
    for (std::size_t first = 0; first < queries.get_row_count(); first += max_query_count) {
      const std::size_t count = std::min(max_query_count, queries.get_row_count() - first);
      multiply_matrices(queries.slice_rows(first, count).slice_columns(column, width), slice,
                        products.slice_rows(first, count), Transpose::right, WriteMode::add);
    }
    for (std::size_t point = 0; point < norms.size(); ++point)
      norms[point] += compute_squared_norm(slice.get_row(point));
  }
}

class ProductScan final : public NeighborSearch {
 public:
  ProductScan(const EncodedFeatures& points, NeighborOptions options) : points_(points), options_(options) {}

  void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const override {
    // The points are read from memory once for this many queries.
    constexpr std::size_t batch_size = 60;
    std::vector<double> norms(get_point_count(points_), 0.0);
    for (std::size_t first = 0; first < get_point_count(queries); first += batch_size) {
      const std::size_t count = std::min(batch_size, get_point_count(queries) - first);
      Matrix products(count, norms.size(), 0.0);
      parallel_for_blocks(norms.size(), point_block_size, [&](std::size_t begin, std::size_t end) {
        add_products_and_norms(queries.numeric_values.as_view().slice_rows(first, count),
                               points_.numeric_values.as_view().slice_rows(begin, end - begin),
                               products.as_view().slice_columns(begin, end - begin),
                               std::span(norms).subspan(begin, first == 0 ? end - begin : 0));
      });
      for (std::size_t i = 0; i < count; ++i)
        on_result(first + i, find_nearest(get_point(queries, first + i), products.get_row(i), norms));
    }
  }

 private:
  [[nodiscard]] std::vector<Neighbor> find_nearest(Point query, std::span<const double> products,
                                                   std::span<const double> norms) const {
    const double error = 4 * std::numeric_limits<double>::epsilon() * (get_dimension_count(points_) + 8.0);
    const double norm = compute_squared_norm(query.numeric_values);
    // Bounds on each distance. They stay at [0, infinity] where a norm overflows.
    std::vector<double> lower_bounds(norms.size(), 0.0);
    std::vector<double> upper_bounds(norms.size(), std::numeric_limits<double>::infinity());
    for (std::size_t point = 0; point < norms.size(); ++point) {
      const double size = std::inner_product(query.one_hot_indices.begin(), query.one_hot_indices.end(),
                                             points_.one_hot_indices.get_row(point).begin(),
                                             norm + norms[point], std::plus(), compute_level_distance);
      if (!std::isfinite(4 * size)) continue;
      const double rounding_slack = error * size + std::numeric_limits<double>::min();
      lower_bounds[point] = size - 2 * products[point] - rounding_slack;
      upper_bounds[point] = size - 2 * products[point] + rounding_slack;
    }
    const auto last = upper_bounds.begin() + std::min(options_.neighbor_count, upper_bounds.size()) - 1;
    std::ranges::nth_element(upper_bounds, last);
    const double max_distance = options_.ties.get_tie_limit(*last);

    std::vector<Neighbor> nearest;
    for (Row point = 0; point < lower_bounds.size(); ++point) {
      if (lower_bounds[point] <= max_distance) nearest.push_back({.point = point});
    }
    rerank_candidates(query, points_, options_, nearest);
    return nearest;
  }

  const EncodedFeatures& points_;
  NeighborOptions options_;
};

}  // namespace

std::unique_ptr<NeighborSearch> make_product_scan(const EncodedFeatures& points, NeighborOptions options) {
  return std::make_unique<ProductScan>(points, options);
}

}  // namespace foldwise::neighbors
