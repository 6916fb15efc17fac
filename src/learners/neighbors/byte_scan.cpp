// Brute-force search: an 8-bit filter lists candidates, and exact distances rerank them and verify the list.
//
// Points and queries are clamped to one box, which brings no two farther apart, and rounded to one grid. With
// e the sum of two points' rounding errors, their distance on the grid is at most their true distance plus e.
// So the k-th exact distance among the candidates gives a score that no neighbour reaches. If the list's
// limit was lower, the query is scanned again with that one.
//
// The grid is too coarse for outliers and tight clusters. The 16-bit scan answers the queries that list too
// many points, and replaces this scan where a sample of queries shows that to be usual.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <optional>
#include <utility>

#include "learners/neighbors/byte_filter.h"
#include "learners/neighbors/scan_order.h"
#include "learners/neighbors/search.h"

namespace foldwise::neighbors {
namespace {

// Sums over a point's coordinates on the grid.
struct GridPoint {
  // ceil(|r|^2 / 2).
  std::int64_t half_norm = 0;
  std::int64_t coordinate_sum = 0;
  // An upper bound on the distance that rounding moved the point, in steps.
  double error = 0;
};

class ByteGrid {
 public:
  // The box holds the range that both halves of `sample` reach, so one outlier does not widen it.
  ByteGrid(const EncodedFeatures& points, Rows sample) : centre_(points.numeric_values.get_column_count()) {
    // At this root-mean-square length, few distances reach the 362 steps at which scores wrap around.
    constexpr double typical_length = 120;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const auto sample_size = static_cast<double>(sample.size());
    double total_variance = points.one_hot_indices.get_column_count();
    double step_size = 0;
    for (std::size_t column = 0; column < centre_.size(); ++column) {
      std::array lows = {infinity, infinity};
      std::array highs = {-infinity, -infinity};
      double sum = 0;
      double square_sum = 0;
      for (std::size_t i = 0; i < sample.size(); ++i) {
        const double value = points.numeric_values(sample[i], column);
        lows[i % 2] = std::min(lows[i % 2], value);
        highs[i % 2] = std::max(highs[i % 2], value);
        const double shifted = value - points.numeric_values(sample[0], column);
        sum += shifted;
        square_sum += shifted * shifted;
      }
      const double low = std::ranges::max(lows);
      const double high = std::ranges::min(highs);
      centre_[column] = low / 2 + high / 2;
      step_size = std::max(step_size, (high - low) / (2 * max_byte_coordinate));
      total_variance += (square_sum - sum * sum / sample_size) / sample_size;
    }
    // Beyond these bounds, squared distances could underflow or overflow.
    steps_per_unit_ =
        1 / std::min(1e100, std::max({1e-100, step_size, std::sqrt(total_variance) / typical_length}));
  }

  [[nodiscard]] double get_steps_per_unit() const { return steps_per_unit_; }

  // Calls write_coordinate(column, coordinate) for each column.
  GridPoint round_point(std::span<const double> values, auto write_coordinate) const {
    // Adding this leaves no bits for a fraction, and the integer in the lowest.
    constexpr double shift = 0x1.8p52;
    constexpr double bound = max_byte_coordinate;
    const double* const centre = centre_.data();
    const double steps_per_unit = steps_per_unit_;
    std::int64_t norm = 0;
    std::int64_t sum = 0;
    double squared_error = 0;
    for (std::size_t column = 0; column < values.size(); ++column) {
      const double clamped =
          std::min(bound, std::max(-bound, (values[column] - centre[column]) * steps_per_unit));
      const double shifted = clamped + shift;
      const auto coordinate = static_cast<std::int8_t>(std::bit_cast<std::int64_t>(shifted));
      squared_error += (shifted - shift - clamped) * (shifted - shift - clamped);
      norm += coordinate * coordinate;
      sum += coordinate;
      write_coordinate(column, coordinate);
    }
    // The thousandth covers double precision's own rounding.
    return {(norm + 1) / 2, sum, std::sqrt(squared_error) + 1e-3};
  }

 private:
  std::vector<double> centre_;
  double steps_per_unit_ = 1;
};

class ByteScan final : public NeighborSearch {
 public:
  ByteScan(const EncodedFeatures& points, NeighborOptions options)
      : points_(points),
        options_(options),
        order_(make_scan_order(get_point_count(points))),
        grid_(points, Rows(order_).first(std::min<std::size_t>(order_.size(), 1024))) {
    pack_points();
  }

  void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const override {
    const std::vector<Row> unanswered = answer_queries(queries, on_result).unanswered;
    if (unanswered.empty()) return;
    std::call_once(has_fallback_, [&] { fallback_ = make_filtered_scan(points_, options_); });
    fallback_->find_neighbors(
        gather_points(queries, unanswered),
        [&](std::size_t query, std::span<const Neighbor> nearest) { on_result(unanswered[query], nearest); });
  }

  // Whether the surplus candidates of a sample of queries cost less than the 16-bit scan's further
  // arithmetic.
  [[nodiscard]] bool is_selective() const {
    constexpr std::size_t query_count = 16;
    const ScanState state = answer_queries(gather_points(points_, Rows(order_).last(query_count)),
                                           [](std::size_t, std::span<const Neighbor>) {});
    return state.unanswered.size() <= query_count / 8 &&
           state.distance_count <= query_count * (options_.neighbor_count + order_.size() / 100);
  }

 private:
  struct ScanState {
    std::vector<Row> unanswered;
    // The number of exact distances that were computed.
    std::size_t distance_count = 0;
    // Scratch space for one query.
    Buffer<std::uint32_t> slots;
    std::vector<Neighbor> nearest;
  };

  // The estimated limits allow for a k-th exact distance this many steps beyond the k-th on the grid.
  static constexpr double distance_slack = 0.5;

  void pack_points() {
    constexpr std::size_t panel_size = BytePoints::panel_size;
    constexpr std::size_t prefetch_distance = 8;
    filter_ = {.point_count = order_.size(),
               .pair_count = divide_round_up(points_.numeric_values.get_column_count(), 2),
               .category_count = points_.one_hot_indices.get_column_count(),
               .max_list_size = 512 + 8 * options_.neighbor_count + std::min(order_.size() / 32, 4096UZ)};
    filter_.panels = {divide_round_up(order_.size(), panel_size),
                      (1 + filter_.pair_count + filter_.category_count) * panel_size, 0};
    for (std::size_t slot = 0; slot < order_.size(); ++slot) {
      if (slot + prefetch_distance < order_.size()) prefetch_point(points_, order_[slot + prefetch_distance]);
      const Point point = get_point(points_, order_[slot]);
      std::int16_t* const first = &filter_.panels(slot / panel_size, slot % panel_size);
      const GridPoint rounded =
          grid_.round_point(point.numeric_values, [&](std::size_t column, std::int8_t coordinate) {
            reinterpret_cast<std::byte*>(first + (1 + column / 2) * panel_size)[column % 2] =
                static_cast<std::byte>(coordinate);
          });
      *first = static_cast<std::int16_t>(rounded.half_norm - max_byte_coordinate * rounded.coordinate_sum);
      // Levels that are equal in 16 bits only lower a score.
      for (std::size_t category = 0; category < filter_.category_count; ++category) {
        first[(1 + filter_.pair_count + category) * panel_size] =
            static_cast<std::int16_t>(point.one_hot_indices[category]);
      }
      max_point_error_ = std::max(max_point_error_, rounded.error);
    }
  }

  void prepare_query(Point point, ByteQuery& query) const {
    const auto duplicate_half = [](std::int64_t value) {
      return static_cast<std::uint16_t>(value) * 0x10001U;
    };
    std::ranges::fill(query.terms, 0);
    const GridPoint rounded =
        grid_.round_point(point.numeric_values, [&](std::size_t column, std::int8_t coordinate) {
          query.terms[1 + column / 2] |=
              duplicate_half((max_byte_coordinate - coordinate) << (column % 2 * 8));
        });
    query.terms[0] = duplicate_half(rounded.half_norm - score_bias);
    std::size_t term = 1 + filter_.pair_count;
    for (const std::int32_t level : point.one_hot_indices) {
      const double penalty = compute_level_distance(level, level + 1) / 2 * grid_.get_steps_per_unit() *
                             grid_.get_steps_per_unit();
      query.terms[term++] = duplicate_half(level);
      query.terms[term++] =
          duplicate_half(static_cast<std::int64_t>(std::min<double>(max_score_limit, penalty)));
    }
    query.margin = rounded.error + max_point_error_ + distance_slack;
  }

  // Fills `state.nearest` from the listed points that score below `limit`. Returns a limit that includes
  // every neighbour, or nothing if there is none. If it is at most `limit`, `state.nearest` is exact.
  std::optional<int> rerank_list(Point point, const ByteQuery& query, int limit, ScanState& state) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < query.size; ++i) {
      state.slots[count] = query.slots[i];
      count += query.scores[i] < limit - score_bias ? 1 : 0;
    }
    if (count < options_.neighbor_count) return std::nullopt;
    std::vector<Neighbor>& nearest = state.nearest;
    nearest.resize(count);
    for (std::size_t i = 0; i < count; ++i) nearest[i].point = order_[state.slots[i]];
    compute_exact_distances(point, points_, nearest);
    state.distance_count += count;

    // Only the points within `radius` can be verified, so the others need no sorting.
    const double error = query.margin - distance_slack;
    const double radius = (std::sqrt(2.0 * limit) - error) / grid_.get_steps_per_unit();
    const auto is_within_radius = [&](const Neighbor& neighbor) {
      return neighbor.distance <= radius * radius;
    };
    if (std::cmp_greater_equal(std::ranges::count_if(nearest, is_within_radius), options_.neighbor_count)) {
      count = 0;
      for (const Neighbor neighbor : nearest) {
        nearest[count] = neighbor;
        count += is_within_radius(neighbor) ? 1 : 0;
      }
      nearest.resize(count);
    }
    keep_nearest(nearest, options_);
    const double max_distance = options_.ties.get_tie_limit(nearest[options_.neighbor_count - 1].distance);
    const double max_steps = std::sqrt(max_distance) * grid_.get_steps_per_unit() + error;
    const double required_limit = max_steps * max_steps / 2 + 2;
    if (required_limit < max_score_limit) return static_cast<int>(required_limit);
    return std::nullopt;
  }

  // Returns false if the filter cannot find the neighbours.
  bool find_nearest(Point point, ByteQuery& query, ScanState& state) const {
    std::optional<int> limit = rerank_list(point, query, query.neighbor_limit, state);
    if (limit && *limit <= query.neighbor_limit) return true;
    if (!limit) limit = rerank_list(point, query, max_score_limit, state);
    if (!limit) return false;
    if (*limit > query.limit) {
      query.limit = *limit;
      list_points_below_limit(filter_, query);
    }
    return rerank_list(point, query, *limit, state).has_value();
  }

  ScanState answer_queries(const EncodedFeatures& queries, ResultCallback on_result) const {
    // The points are read once for this many queries.
    constexpr std::size_t batch_size = 64;
    const auto round_up_to_tiles = [](std::size_t count) {
      return divide_round_up(count, byte_query_tile_size) * byte_query_tile_size;
    };
    std::vector<ByteQuery> batch(std::min(batch_size, round_up_to_tiles(get_point_count(queries))));
    BasicMatrix<std::uint32_t> terms(batch.size(), 1 + filter_.pair_count + 2 * filter_.category_count);
    BasicMatrix<std::int16_t> scores(batch.size(), filter_.get_list_capacity());
    BasicMatrix<std::uint32_t> slots(batch.size(), filter_.get_list_capacity());
    for (std::size_t i = 0; i < batch.size(); ++i)
      batch[i] = {.terms = terms.get_row(i), .scores = &scores(i, 0), .slots = &slots(i, 0)};
    ScanState state{.slots = Buffer<std::uint32_t>(filter_.get_list_capacity())};
    for (std::size_t first = 0; first < get_point_count(queries); first += batch_size) {
      const std::size_t count = std::min(batch_size, get_point_count(queries) - first);
      // The last tile is padded with copies of the last query.
      for (std::size_t i = 0; i < round_up_to_tiles(count); ++i)
        prepare_query(get_point(queries, first + std::min(i, count - 1)), batch[i]);
      list_probable_neighbors(filter_, options_.neighbor_count,
                              std::span(batch).first(round_up_to_tiles(count)));
      for (std::size_t i = 0; i < count; ++i) {
        if (find_nearest(get_point(queries, first + i), batch[i], state)) {
          on_result(first + i, state.nearest);
        } else {
          state.unanswered.push_back(first + i);
        }
      }
    }
    return state;
  }

  const EncodedFeatures& points_;
  NeighborOptions options_;
  // The point in each slot of `filter_`.
  std::vector<Row> order_;
  ByteGrid grid_;
  BytePoints filter_;
  double max_point_error_ = 0;
  mutable std::once_flag has_fallback_;
  mutable std::unique_ptr<NeighborSearch> fallback_;
};

}  // namespace

std::unique_ptr<NeighborSearch> make_byte_scan(const EncodedFeatures& points, NeighborOptions options) {
  if (get_point_count(points) <= BytePoints::sample_size) return make_filtered_scan(points, options);
  return std::make_unique<ByteScan>(points, options);
}

std::unique_ptr<NeighborSearch> make_quantized_scan(const EncodedFeatures& points, NeighborOptions options) {
  // With fewer points, the candidates cost more than the scan. With more dimensions, 16-bit scores leave too
  // few steps for each.
  if (get_point_count(points) >= std::max(2048UZ, 32 * options.neighbor_count) &&
      get_dimension_count(points) <= 80) {
    auto scan = std::make_unique<ByteScan>(points, options);
    if (scan->is_selective()) return scan;
  }
  return make_filtered_scan(points, options);
}

}  // namespace foldwise::neighbors
