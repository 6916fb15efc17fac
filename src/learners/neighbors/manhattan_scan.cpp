// Search by Manhattan distance among all points. The points are assigned to more groups than there are
// neighbours. The k-th smallest of the groups' minima then bounds the k-th distance, and few points pass it.
#include <algorithm>
#include <limits>

#include "learners/neighbors/search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neighbors/manhattan_scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neighbors::HWY_NAMESPACE::inline manhattan_scan_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Point i is in group i % minima.size(). Both sizes are whole panels.
void compute_group_minima(std::span<const double> distances, std::span<double> minima) {
  const hn::CappedTag<double, 8> tag;
  for (std::size_t group = 0; group < minima.size(); group += hn::Lanes(tag)) {
    auto minimum = hn::Set(tag, std::numeric_limits<double>::infinity());
    for (std::size_t i = group; i < distances.size(); i += minima.size())
      minimum = hn::Min(minimum, hn::LoadU(tag, &distances[i]));
    hn::StoreU(minimum, tag, &minima[group]);
  }
}

}  // namespace
}  // namespace foldwise::neighbors::HWY_NAMESPACE::inline manhattan_scan_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neighbors {

HWY_EXPORT(compute_group_minima);

namespace {

class ManhattanScan final : public NeighborSearch {
 public:
  ManhattanScan(const EncodedFeatures& points, NeighborOptions options)
      : options_(options),
        point_count_(get_point_count(points)),
        panels_(points, make_indices(point_count_)) {}

  void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const override {
    constexpr std::size_t batch_size = 8;
    const std::vector<Row> query_indices = make_indices(get_point_count(queries));
    const std::size_t neighbor_count = std::min(options_.neighbor_count, point_count_);
    Matrix distances(batch_size, panels_.get_padded_size());
    std::vector<double> minima(divide_round_up(2 * neighbor_count, PointPanels::panel_size) *
                               PointPanels::panel_size);
    std::vector<double> sorted_minima;
    std::vector<Neighbor> nearest;
    for (std::size_t query = 0; query < query_indices.size(); ++query) {
      if (query % batch_size == 0) {
        const Rows batch =
            Rows(query_indices).subspan(query, std::min(batch_size, query_indices.size() - query));
        panels_.compute_pairwise(PairwiseMetric::manhattan_distance, queries, batch, distances);
      }
      const std::span<double> row = distances.get_row(query % batch_size);
      std::ranges::fill(row.subspan(point_count_), std::numeric_limits<double>::infinity());
      HWY_DYNAMIC_DISPATCH(compute_group_minima)(row, minima);
      sorted_minima = minima;
      const auto bound = sorted_minima.begin() + neighbor_count - 1;
      std::ranges::nth_element(sorted_minima, bound);
      const double limit = options_.ties.get_tie_limit(*bound * *bound);
      nearest.clear();
      for (std::size_t group = 0; group < minima.size(); ++group) {
        if (minima[group] * minima[group] > limit) continue;
        for (std::size_t point = group; point < point_count_; point += minima.size()) {
          if (row[point] * row[point] <= limit)
            nearest.push_back({row[point] * row[point], static_cast<Row>(point)});
        }
      }
      keep_nearest(nearest, options_);
      on_result(query, nearest);
    }
  }

 private:
  NeighborOptions options_;
  std::size_t point_count_;
  PointPanels panels_;
};

}  // namespace

std::unique_ptr<NeighborSearch> make_manhattan_scan(const EncodedFeatures& points, NeighborOptions options) {
  return std::make_unique<ManhattanScan>(points, options);
}

}  // namespace foldwise::neighbors
#endif
