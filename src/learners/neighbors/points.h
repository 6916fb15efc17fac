// Distances and dot products between encoded rows, for neighbours and kernels alike.
//
// One-hot columns are never materialized. Two rows have the same level or they do not, so
//   squared distance = (ones of a) + (ones of b) - 2 * (ones in common) + the numeric squared differences.
// A Manhattan distance has the same one-hot part, and absolute differences.
// Of any two rows that are compared, one is a training row, and so has no unseen level.
// Differences are taken before they are squared: no digits cancel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "data/encoder.h"

namespace foldwise::neighbors {

struct Point {
  std::span<const double> numeric_values;
  std::span<const std::int32_t> one_hot_indices;

  [[nodiscard]] std::size_t count_unseen_levels() const {
    return std::ranges::count(one_hot_indices, unseen_level);
  }
};

[[nodiscard]] inline Point get_point(const EncodedFeatures& points, std::size_t index) {
  return {points.numeric_values.get_row(index), points.one_hot_indices.get_row(index)};
}

[[nodiscard]] inline std::size_t get_point_count(const EncodedFeatures& points) {
  return points.numeric_values.get_row_count();
}

// The number of numeric and categorical features, which determines the cost of one distance.
[[nodiscard]] inline std::size_t get_dimension_count(const EncodedFeatures& points) {
  return points.numeric_values.get_column_count() + points.one_hot_indices.get_column_count();
}

// One category's part of a squared distance.
[[nodiscard]] inline double compute_level_distance(std::int32_t query, std::int32_t training) {
  return query == training ? 0 : query == unseen_level ? 1 : 2;
}

// Prefetches a point's first numeric values. The hardware prefetcher loads the rest of a long row.
[[gnu::always_inline]] inline void prefetch_point(const EncodedFeatures& points, std::size_t index) {
  constexpr std::size_t per_line = 8;
  const auto numeric_values = points.numeric_values.get_row(index);
  const std::size_t count = std::min(numeric_values.size(), 4 * per_line);
  for (std::size_t column = 0; column < count; column += per_line)
    __builtin_prefetch(&numeric_values[column]);
  if (count > 0) __builtin_prefetch(&numeric_values[count - 1]);
}

[[nodiscard]] EncodedFeatures gather_points(const EncodedFeatures& points, Rows chosen);

[[nodiscard]] Record store_points(const EncodedFeatures& points);
[[nodiscard]] EncodedFeatures load_points(const Record& record, const Encoder& encoder);

enum class PairwiseMetric { squared_distance, product, manhattan_distance };

// Points in a SIMD layout: panels of `panel_size` points, each in column-major order.
class PointPanels {
 public:
  static constexpr std::size_t panel_size = 32;

  // Of points[chosen[0]], points[chosen[1]], ...
  PointPanels(const EncodedFeatures& points, Rows chosen);

  // The number of points, rounded up to whole panels. The extra points lie at the origin.
  [[nodiscard]] std::size_t get_padded_size() const { return panels_.get_row_count() * panel_size; }

  // Fills a row of `values`, padded_size() long, for each of the `chosen` among `others`.
  // A value does not depend on what else is computed, nor on which of its two points is in the panel.
  void compute_pairwise(PairwiseMetric metric, const EncodedFeatures& others, Rows chosen,
                        MatrixView values) const;
  // Writes panel_size distances. `metric` is not the product.
  void compute_distances(PairwiseMetric metric, std::size_t panel, Point other, double* values) const;

 private:
  // A row for each panel: each point's count of seen levels, then its categorical and numeric features.
  Matrix panels_;
};

}  // namespace foldwise::neighbors
