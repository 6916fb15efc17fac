// Brute-force search: `filter_candidates` selects in 16-bit integers, and exact distances rerank the
// candidates.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/eigen.h"
#include "learners/neighbors/quantized_filter.h"
#include "learners/neighbors/scan_order.h"

namespace foldwise::neighbors {
namespace {

constexpr std::size_t panel_size = QuantizedPoints::panel_size;

// The filter's error grows with the distance from the centre, so an outlier must not drag the centre away.
std::vector<double> estimate_medians(ConstMatrixView numeric_values) {
  std::vector<double> sample(std::min<std::size_t>(numeric_values.get_row_count(), 63));
  std::vector<double> medians(numeric_values.get_column_count());
  for (std::size_t column = 0; column < medians.size(); ++column) {
    for (std::size_t i = 0; i < sample.size(); ++i)
      sample[i] = numeric_values(i * numeric_values.get_row_count() / sample.size(), column);
    std::ranges::nth_element(sample, sample.begin() + sample.size() / 2);
    medians[column] = sample[sample.size() / 2];
  }
  return medians;
}

// Added to every length, so that no product of two step sizes underflows.
constexpr double min_length = 0x1p-40;

std::size_t count_column_pairs(std::size_t columns) {
  return std::max<std::size_t>(1, divide_round_up(columns, 2));
}

// Describes a point quantized to integer multiples of `step_size`.
struct QuantizationResult {
  float step_size = 0;
  // Before quantization, including `min_length`.
  double length = 0;
  // Squared, after rounding.
  double norm = 0;
  // An upper bound on the distance that quantization moved the point.
  double error_bound = 0;
};

class Quantizer {
 public:
  Quantizer(std::span<const double> centre, double scale)
      : centre_(centre.data(), std::ssize(centre)),
        scale_(scale),
        centered_(centre.size()),
        shifted_(Eigen::ArrayXd::Zero(2 * count_column_pairs(centre.size()))) {}

  // Writes every `stride`-th of `pairs`. No length exceeds 32,000 steps except by rounding, so a value fits
  // in 16 bits and a dot product in 32.
  QuantizationResult quantize_point(std::span<const double> numeric_values, std::int32_t* pairs,
                                    std::size_t stride) {
    // The difference of two halves cannot overflow.
    centered_ = (0.5 * ConstArrayMap(numeric_values.data(), centered_.size()) - 0.5 * centre_) * (2 * scale_);
    const double length = centered_.matrix().norm() + min_length;
    const auto step_size = static_cast<float>(length / 32000);
    const auto scaled_values = centered_ * (1.0 / step_size);
    // Adding this leaves no bits for a fraction, and the whole number in the lowest.
    constexpr double shift = 0x1.8p52;
    shifted_.head(centered_.size()) = scaled_values + shift;
    const auto get_quantized = [&](Eigen::Index column) {
      return static_cast<std::int16_t>(std::bit_cast<std::int64_t>(shifted_[column]));
    };
    for (Eigen::Index column = 0; column < shifted_.size(); column += 2)
      pairs[column / 2 * stride] =
          std::bit_cast<std::int32_t>(std::array{get_quantized(column), get_quantized(column + 1)});
    const auto multiples = shifted_.head(centered_.size()) - shift;
    // The thousandth covers double precision's own rounding.
    return {.step_size = step_size,
            .length = length,
            .norm = multiples.square().sum() * step_size * step_size,
            .error_bound = ((scaled_values - multiples).matrix().norm() + 1e-3) * step_size};
  }

 private:
  using ConstArrayMap = Eigen::Map<const Eigen::ArrayXd>;

  ConstArrayMap centre_;
  double scale_;
  Eigen::ArrayXd centered_;
  Eigen::ArrayXd shifted_;
};

class FilteredScan final : public NeighborSearch {
 public:
  FilteredScan(const EncodedFeatures& points, NeighborOptions options)
      : points_(points), options_(options), centre_(estimate_medians(points.numeric_values)) {
    choose_scale();
    const std::size_t panels = divide_round_up(get_point_count(points), panel_size);
    filter_ = {.norms_and_steps = {panels, 2 * panel_size, 0.0F},
               .pairs = {panels, count_column_pairs(centre_.size()) * panel_size, 0},
               .one_hot_indices = {panels, points.one_hot_indices.get_column_count() * panel_size, 0},
               .indices = {panels, panel_size, 0},
               .mismatch_penalty = static_cast<float>(
                   points.one_hot_indices.get_column_count() > 0 ? 2 * scale_ * scale_ : 0),
               .error = 1.1 * static_cast<double>(points.one_hot_indices.get_column_count() + 8) * 0x1p-23,
               .squared_scale = scale_ * scale_};
    pack_points();
  }

  void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const override {
    // The points are read once for this many queries.
    constexpr std::size_t batch = 192;
    const auto round_up_to_tiles = [](std::size_t count) {
      return divide_round_up(count, query_tile_size) * query_tile_size;
    };
    std::vector<CandidateList> lists(std::min(batch, round_up_to_tiles(get_point_count(queries))));
    BasicMatrix<std::int32_t> pairs(lists.size(), count_column_pairs(centre_.size()));
    Quantizer quantizer(centre_, scale_);
    std::vector<Neighbor> nearest;
    for (std::size_t first = 0; first < get_point_count(queries); first += batch) {
      const std::size_t count = std::min(batch, get_point_count(queries) - first);
      // The last tile is padded with copies of the last query.
      for (std::size_t i = 0; i < round_up_to_tiles(count); ++i)
        prepare_query(get_point(queries, first + std::min(i, count - 1)), quantizer, pairs.get_row(i),
                      lists[i]);
      filter_candidates(filter_, options_, std::span(lists).first(round_up_to_tiles(count)));
      for (std::size_t i = 0; i < count; ++i) {
        nearest.resize(lists[i].size);
        for (std::size_t at = 0; at < nearest.size(); ++at) nearest[at].point = lists[i].indices[at];
        rerank_candidates(get_point(queries, first + i), points_, options_, nearest);
        on_result(first + i, nearest);
      }
    }
  }

 private:
  // Scales the largest value to about 2^20, which leaves float range for distant queries and small
  // differences.
  void choose_scale() {
    std::vector<double> largest(centre_.size(), 0.0);
    for (std::size_t point = 0; point < get_point_count(points_); ++point) {
      for (std::size_t column = 0; column < centre_.size(); ++column)
        largest[column] =
            std::max(largest[column], std::abs(points_.numeric_values(point, column) - centre_[column]));
    }
    largest.push_back(points_.one_hot_indices.get_column_count() > 0 ? 1 : 1e-100);
    scale_ = std::ldexp(1.0, 20 - std::ilogb(std::min(std::ranges::max(largest), 1e308)));
  }

  void pack_points() {
    std::fill_n(&filter_.norms_and_steps(filter_.norms_and_steps.get_row_count() - 1, 0), panel_size,
                std::numeric_limits<float>::infinity());
    Quantizer quantizer(centre_, scale_);
    constexpr std::size_t prefetch_distance = 8;
    const std::vector<Row> order = make_scan_order(get_point_count(points_));
    for (std::size_t slot = 0; slot < order.size(); ++slot) {
      const std::size_t point = order[slot];
      const std::size_t panel = slot / panel_size;
      const std::size_t index = slot % panel_size;
      if (slot + prefetch_distance < order.size()) prefetch_point(points_, order[slot + prefetch_distance]);
      const QuantizationResult rounded = quantizer.quantize_point(points_.numeric_values.get_row(point),
                                                                  &filter_.pairs(panel, index), panel_size);
      filter_.norms_and_steps(panel, index) = static_cast<float>((1 - filter_.error) * rounded.norm);
      filter_.norms_and_steps(panel, panel_size + index) = rounded.step_size;
      filter_.indices(panel, index) = static_cast<std::int32_t>(point);
      filter_.quantization_error = std::max(filter_.quantization_error, rounded.error_bound / rounded.length);
      for (std::size_t category = 0; category < points_.one_hot_indices.get_column_count(); ++category)
        filter_.one_hot_indices(panel, category * panel_size + index) =
            points_.one_hot_indices(point, category);
    }
  }

  void prepare_query(Point query, Quantizer& quantizer, std::span<std::int32_t> pairs,
                     CandidateList& list) const {
    constexpr double max_length = 1e18;
    const QuantizationResult rounded = quantizer.quantize_point(query.numeric_values, pairs.data(), 1);
    list.pairs = pairs;
    list.factor = -2 * rounded.step_size;
    list.one_hot_indices = query.one_hot_indices;
    // An unseen level is half as far from every point as the score says.
    list.offset =
        rounded.norm - 0.5 * filter_.mismatch_penalty * static_cast<double>(query.count_unseen_levels());
    list.rounding_slack =
        filter_.error *
        (rounded.norm + filter_.mismatch_penalty * static_cast<double>(query.one_hot_indices.size()));
    list.distance_error = filter_.quantization_error * rounded.length + rounded.error_bound;
    if (rounded.length < max_length && filter_.error < 0.1) return;
    list.factor = 0;
    list.rounding_slack = std::numeric_limits<double>::infinity();
  }

  const EncodedFeatures& points_;
  NeighborOptions options_;
  std::vector<double> centre_;
  double scale_ = 1;
  QuantizedPoints filter_;
};

}  // namespace

std::unique_ptr<NeighborSearch> make_filtered_scan(const EncodedFeatures& points, NeighborOptions options) {
  return std::make_unique<FilteredScan>(points, options);
}

}  // namespace foldwise::neighbors
