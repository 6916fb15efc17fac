#include "learners/neighbors/points.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neighbors/points.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neighbors::HWY_NAMESPACE::inline points_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
constexpr std::size_t lanes = hn::MaxLanes(Doubles());
constexpr std::size_t panel_size = PointPanels::panel_size;

struct QueryPoint : Point {
  double seen_levels = 0;

  QueryPoint(Point point)
      : Point(point), seen_levels(static_cast<double>(one_hot_indices.size() - count_unseen_levels())) {}
};

// Evaluates `Count` points against `Vectors` vectors of a panel's points, with every sum in a register.
template <PairwiseMetric Kind, std::size_t Count, std::size_t Vectors>
HWY_INLINE void compute_tile(const double* panel_values, const QueryPoint* others, double* values,
                             std::size_t stride) {
  constexpr bool distance = Kind != PairwiseMetric::product;
  const Doubles tag;
  hn::Vec<Doubles> sums[Count][Vectors];
  for (std::size_t i = 0; i < Count; ++i) {
    const auto seen_level_count = hn::Set(tag, others[i].seen_levels);
    for (std::size_t v = 0; v < Vectors; ++v)
      sums[i][v] =
          distance ? hn::Add(seen_level_count, hn::Load(tag, panel_values + v * lanes)) : hn::Zero(tag);
  }
  const auto in_common = hn::Set(tag, distance ? -2.0 : 1.0);
  for (std::size_t category = 0; category < others->one_hot_indices.size(); ++category) {
    panel_values += panel_size;
    for (std::size_t i = 0; i < Count; ++i) {
      const auto level = hn::PromoteTo(
          tag, hn::Set(hn::Rebind<std::int32_t, Doubles>(), others[i].one_hot_indices[category]));
      for (std::size_t v = 0; v < Vectors; ++v) {
        const auto same = hn::Eq(level, hn::Load(tag, panel_values + v * lanes));
        sums[i][v] = hn::IfThenElse(same, hn::Add(sums[i][v], in_common), sums[i][v]);
      }
    }
  }
  for (std::size_t column = 0; column < others->numeric_values.size(); ++column) {
    panel_values += panel_size;
    for (std::size_t i = 0; i < Count; ++i) {
      const auto number = hn::Set(tag, others[i].numeric_values[column]);
      for (std::size_t v = 0; v < Vectors; ++v) {
        const auto value = hn::Load(tag, panel_values + v * lanes);
        const auto gap = hn::Sub(value, number);
        if constexpr (Kind == PairwiseMetric::manhattan_distance) {
          sums[i][v] = hn::Add(hn::Abs(gap), sums[i][v]);
        } else {
          sums[i][v] = distance ? hn::MulAdd(gap, gap, sums[i][v]) : hn::MulAdd(value, number, sums[i][v]);
        }
      }
    }
  }
  for (std::size_t i = 0; i < Count; ++i) {
    for (std::size_t v = 0; v < Vectors; ++v) hn::StoreU(sums[i][v], tag, values + i * stride + v * lanes);
  }
}

template <PairwiseMetric Kind, std::size_t Count, std::size_t Vectors>
void compute_tiles(const double* panel, const QueryPoint* others, double* values, std::size_t stride) {
  for (std::size_t at = 0; at < panel_size; at += Vectors * lanes)
    compute_tile<Kind, Count, Vectors>(panel + at, others, values + at, stride);
}

template <PairwiseMetric Kind>
void compute_all_tiles(ConstMatrixView panels, const EncodedFeatures& others, Rows chosen,
                       MatrixView values) {
  constexpr std::size_t batch_size = 4;
  // As many as leave every sum in a register.
  constexpr std::size_t vectors = lanes == 8 ? 4 : 2;
  std::vector<QueryPoint> queries;
  queries.reserve(chosen.size());
  for (const Row index : chosen) queries.emplace_back(get_point(others, index));
  for (std::size_t panel = 0; panel < panels.get_row_count(); ++panel) {
    const double* const panel_values = panels.get_row(panel).data();
    std::size_t i = 0;
    for (; i + batch_size <= queries.size(); i += batch_size)
      compute_tiles<Kind, batch_size, vectors>(panel_values, &queries[i], &values(i, panel * panel_size),
                                               values.get_stride());
    for (; i < queries.size(); ++i)
      compute_tiles<Kind, 1, 4>(panel_values, &queries[i], &values(i, panel * panel_size), 0);
  }
}

void compute_pairwise_simd(PairwiseMetric metric, ConstMatrixView panels, const EncodedFeatures& others,
                           Rows chosen, MatrixView values) {
  if (metric == PairwiseMetric::product) {
    compute_all_tiles<PairwiseMetric::product>(panels, others, chosen, values);
  } else if (metric == PairwiseMetric::manhattan_distance) {
    compute_all_tiles<PairwiseMetric::manhattan_distance>(panels, others, chosen, values);
  } else {
    compute_all_tiles<PairwiseMetric::squared_distance>(panels, others, chosen, values);
  }
}

void compute_distances_simd(PairwiseMetric metric, const double* panel, Point other, double* values) {
  const QueryPoint query(other);
  if (metric == PairwiseMetric::manhattan_distance) {
    compute_tiles<PairwiseMetric::manhattan_distance, 1, 4>(panel, &query, values, 0);
  } else {
    compute_tiles<PairwiseMetric::squared_distance, 1, 4>(panel, &query, values, 0);
  }
}

}  // namespace
}  // namespace foldwise::neighbors::HWY_NAMESPACE::inline points_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neighbors {

HWY_EXPORT(compute_pairwise_simd);
HWY_EXPORT(compute_distances_simd);

EncodedFeatures gather_points(const EncodedFeatures& points, Rows chosen) {
  EncodedFeatures taken{.numeric_values = {chosen.size(), points.numeric_values.get_column_count()},
                        .one_hot_indices = {chosen.size(), points.one_hot_indices.get_column_count()}};
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    std::ranges::copy(points.numeric_values.get_row(chosen[i]), taken.numeric_values.get_row(i).begin());
    std::ranges::copy(points.one_hot_indices.get_row(chosen[i]), taken.one_hot_indices.get_row(i).begin());
  }
  return taken;
}

Record store_points(const EncodedFeatures& points) {
  return Record()
      .set("count", static_cast<double>(get_point_count(points)))
      .set("numbers", points.numeric_values.as_view())
      .set_numbers("ones", points.one_hot_indices.get_values());
}

EncodedFeatures load_points(const Record& record, const Encoder& encoder) {
  const std::size_t count = record.get_index("count", std::numeric_limits<Row>::max());
  const std::vector<int> one_hot_indices = record.get_integers("ones", 0, encoder.width);
  Record::require_valid_field(one_hot_indices.size() == count * encoder.level_columns.size(), "ones");
  EncodedFeatures points{.numeric_values = record.get_matrix("numbers", count, encoder.fill_values.size()),
                         .one_hot_indices = {count, encoder.level_columns.size()}};
  Record::require_valid_field(
      std::ranges::all_of(points.numeric_values.get_values(), [](double x) { return std::isfinite(x); }),
      "numbers");
  std::ranges::copy(one_hot_indices, points.one_hot_indices.data());
  return points;
}

PointPanels::PointPanels(const EncodedFeatures& points, Rows chosen)
    : panels_(divide_round_up(chosen.size(), panel_size), (1 + get_dimension_count(points)) * panel_size,
              0.0) {
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Point point = get_point(points, chosen[i]);
    double* value = &panels_(i / panel_size, i % panel_size);
    *value = static_cast<double>(point.one_hot_indices.size() - point.count_unseen_levels());
    for (const std::int32_t one_hot_index : point.one_hot_indices) *(value += panel_size) = one_hot_index;
    for (const double number : point.numeric_values) *(value += panel_size) = number;
  }
}

void PointPanels::compute_pairwise(PairwiseMetric metric, const EncodedFeatures& others, Rows chosen,
                                   MatrixView values) const {
  HWY_DYNAMIC_DISPATCH(compute_pairwise_simd)(metric, panels_, others, chosen, values);
}

void PointPanels::compute_distances(PairwiseMetric metric, std::size_t panel, Point other,
                                    double* values) const {
  HWY_DYNAMIC_DISPATCH(compute_distances_simd)(metric, panels_.get_row(panel).data(), other, values);
}

}  // namespace foldwise::neighbors
#endif
