#include "learners/neighbors/search.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neighbors/search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neighbors::HWY_NAMESPACE::inline search_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
constexpr std::size_t lanes = hn::MaxLanes(Doubles());

HWY_INLINE double compute_squared_distance(Point query, Point training) {
  const Doubles tag;
  const std::size_t size = query.numeric_values.size();
  const auto load_difference = [&](std::size_t column) HWY_ATTR {
    return hn::Sub(hn::LoadU(tag, &query.numeric_values[column]),
                   hn::LoadU(tag, &training.numeric_values[column]));
  };
  double sum = 0;
  if (size >= lanes) {
    auto sums = hn::Zero(tag);
    std::size_t column = 0;
    for (; column + lanes < size; column += lanes)
      sums = hn::MulAdd(load_difference(column), load_difference(column), sums);
    // The last vector overlaps the one before it.
    const auto gap =
        hn::IfThenZeroElse(hn::FirstN(tag, column + lanes - size), load_difference(size - lanes));
    sum = hn::GetLane(hn::SumOfLanes(tag, hn::MulAdd(gap, gap, sums)));
  } else {
    for (std::size_t column = 0; column < size; ++column) {
      const double gap = query.numeric_values[column] - training.numeric_values[column];
      sum += gap * gap;
    }
  }
  for (std::size_t category = 0; category < query.one_hot_indices.size(); ++category)
    sum += compute_level_distance(query.one_hot_indices[category], training.one_hot_indices[category]);
  return sum;
}

void fill_distances(Point query, const EncodedFeatures& points, std::span<Neighbor> neighbors) {
  // The points are scattered in memory, so each is prefetched well before its use.
  constexpr std::size_t prefetch_distance = 16;
  for (std::size_t i = 0; i < neighbors.size() + prefetch_distance; ++i) {
    if (i < neighbors.size()) prefetch_point(points, neighbors[i].point);
    if (i < prefetch_distance) continue;
    Neighbor& neighbor = neighbors[i - prefetch_distance];
    neighbor.distance = compute_squared_distance(query, get_point(points, neighbor.point));
  }
}

// Rank sort: a neighbour's index is the count of nearer ones. On a short list, comparing every pair with SIMD
// is faster than a comparison sort, which mispredicts half its branches.
void sort_by_distance(std::span<Neighbor> neighbors) {
  const Doubles tag;
  constexpr std::size_t max_count = 32 * lanes;
  if (neighbors.size() > max_count) {
    std::ranges::sort(neighbors, {}, &Neighbor::distance);
    return;
  }
  const std::size_t size = neighbors.size();
  HWY_ALIGN double distances[max_count] = {};
  HWY_ALIGN std::int64_t nearer[max_count];
  std::uint32_t points[max_count];
  for (std::size_t i = 0; i < size; ++i) {
    distances[i] = neighbors[i].distance;
    points[i] = neighbors[i].point;
  }
  const hn::RebindToSigned<Doubles> counts;
  for (std::size_t at = 0; at < size; at += 2 * lanes) {
    const auto first = hn::Load(tag, distances + at);
    const auto second = hn::Load(tag, distances + at + lanes);
    auto before_first = hn::Zero(counts);
    auto before_second = hn::Zero(counts);
    for (std::size_t i = 0; i < size; ++i) {
      // A true lane is -1.
      const auto other = hn::Set(tag, distances[i]);
      before_first = hn::Sub(before_first, hn::BitCast(counts, hn::VecFromMask(tag, hn::Lt(other, first))));
      before_second =
          hn::Sub(before_second, hn::BitCast(counts, hn::VecFromMask(tag, hn::Lt(other, second))));
    }
    hn::Store(before_first, counts, nearer + at);
    hn::Store(before_second, counts, nearer + at + lanes);
  }
  // The number of neighbours already written at each tied rank.
  std::array<std::uint8_t, max_count> tie_counts{};
  for (std::size_t i = 0; i < size; ++i)
    neighbors[nearer[i] + tie_counts[nearer[i]]++] = {distances[i], points[i]};
}

}  // namespace
}  // namespace foldwise::neighbors::HWY_NAMESPACE::inline search_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neighbors {

HWY_EXPORT(fill_distances);
HWY_EXPORT(sort_by_distance);

TieTolerance::TieTolerance(const Encoder& encoder) {
  for (std::size_t column = 0; column < encoder.fill_values.size(); ++column) {
    const double rounding = 8 * std::numeric_limits<double>::epsilon() * encoder.fill_values[column] *
                            encoder.scale_factors[column];
    absolute_tolerance_ += rounding * rounding;
  }
}

// A tree prunes well only with many points for each corner of a box, and it keeps a short sorted list.
bool should_use_kd_tree(std::size_t points, std::size_t dimensions, std::size_t neighbor_count) {
  return dimensions > 0 && neighbor_count <= 512 && points >= 1000 * std::exp2(dimensions);
}

std::unique_ptr<NeighborSearch> make_search(const EncodedFeatures& points, NeighborOptions options) {
  if (should_use_kd_tree(get_point_count(points), get_dimension_count(points), options.neighbor_count))
    return make_kd_tree(points, options);
  if (options.metric == PairwiseMetric::manhattan_distance) return make_manhattan_scan(points, options);
  // Few points mean few queries, which would not repay the filter's layout.
  if (get_point_count(points) <= 2048 && points.numeric_values.get_column_count() >= 256)
    return make_product_scan(points, options);
  return make_quantized_scan(points, options);
}

void keep_nearest(std::vector<Neighbor>& neighbors, NeighborOptions options) {
  const auto drop_farther_points = [&](const Neighbor& last) {
    const double max_distance = options.ties.get_tie_limit(last.distance);
    std::erase_if(neighbors, [&](const Neighbor& neighbor) { return neighbor.distance > max_distance; });
  };
  if (neighbors.size() > 2 * options.neighbor_count) {
    std::ranges::nth_element(neighbors, neighbors.begin() + options.neighbor_count - 1, {},
                             &Neighbor::distance);
    drop_farther_points(neighbors[options.neighbor_count - 1]);
  }
  HWY_DYNAMIC_DISPATCH(sort_by_distance)(neighbors);
  if (neighbors.size() > options.neighbor_count) drop_farther_points(neighbors[options.neighbor_count - 1]);
}

void compute_exact_distances(Point query, const EncodedFeatures& points, std::span<Neighbor> candidates) {
  HWY_DYNAMIC_DISPATCH(fill_distances)(query, points, candidates);
}

void rerank_candidates(Point query, const EncodedFeatures& points, NeighborOptions options,
                       std::vector<Neighbor>& candidates) {
  compute_exact_distances(query, points, candidates);
  keep_nearest(candidates, options);
}

}  // namespace foldwise::neighbors
#endif
