#include "diagnostics/segment_search.h"

#include <algorithm>
#include <cmath>

#include "diagnostics/diagnostic_model.h"

namespace foldwise {
namespace {

using Point = std::vector<double>;

// The nearer end of a segment is sought among this many neighbours, and the farther end among all points.
constexpr std::size_t neighbour_count = 3;
// In tolerances: the length of the control's step.
constexpr double step_length = 5;

struct LineFit {
  // The position of the nearest point of the line: 0 at its start, and 1 at its end.
  double position = 0;
  // The largest residual of any feature, in tolerances.
  double residual = 0;
};

LineFit fit_to_line(const Point& point, const Point& start, const Point& end, const Point& tolerances) {
  double product = 0;
  double squared_length = 0;
  for (std::size_t feature = 0; feature < point.size(); ++feature) {
    const double direction = (end[feature] - start[feature]) / tolerances[feature];
    product += direction * (point[feature] - start[feature]) / tolerances[feature];
    squared_length += direction * direction;
  }
  LineFit fit{.position = product / squared_length};
  for (std::size_t feature = 0; feature < point.size(); ++feature) {
    const double expected = start[feature] + fit.position * (end[feature] - start[feature]);
    fit.residual = std::max(fit.residual, std::abs(point[feature] - expected) / tolerances[feature]);
  }
  return fit;
}

struct Segment {
  Point start;
  Point end;
};

class SegmentSearch {
 public:
  // Point `excluded` of `points` is never an end of the segment.
  SegmentSearch(const PointSet& points, Point query, Row excluded)
      : points_(points),
        query_(std::move(query)),
        excluded_(excluded),
        squared_distances_(points.size(), 0.0) {
    for (std::size_t feature = 0; feature < query_.size(); ++feature) {
      const std::span<const double> values = points.coordinates.get_row(feature);
      const double centre = query_[feature];
      for (std::size_t index = 0; index < values.size(); ++index)
        squared_distances_[index] += (values[index] - centre) * (values[index] - centre);
    }
  }

  // The `count` nearest points that are distinct from the query and satisfy `predicate`, nearest first.
  [[nodiscard]] std::vector<Row> find_nearest(std::size_t count, const auto& predicate) const {
    std::vector<Row> nearest;
    const auto get_distance = [&](Row index) { return squared_distances_[index]; };
    for (Row index = 0; index < points_.size(); ++index) {
      if (nearest.size() == count && get_distance(index) >= get_distance(nearest.back())) continue;
      if (!is_distinct(index) || !predicate(index)) continue;
      nearest.insert(std::ranges::upper_bound(nearest, get_distance(index), {}, get_distance), index);
      nearest.resize(std::min(nearest.size(), count));
    }
    return nearest;
  }

  [[nodiscard]] std::vector<Row> find_neighbours() const {
    return find_nearest(neighbour_count, [](Row /*index*/) { return true; });
  }

  [[nodiscard]] std::optional<Segment> find_segment() const {
    for (const Row neighbour : find_neighbours()) {
      if (std::optional<Segment> segment = find_shortest_segment(neighbour)) return segment;
    }
    return std::nullopt;
  }

 private:
  // Points that differ in one feature only are always collinear, so two features must differ.
  [[nodiscard]] bool is_distinct(Row index) const {
    std::size_t count = 0;
    for (std::size_t feature = 0; feature < query_.size() && count < 2; ++feature) {
      const double difference = std::abs(points_.coordinates(feature, index) - query_[feature]);
      count += difference > points_.min_separation * points_.tolerances[feature] ? 1 : 0;
    }
    return count == 2 && index != excluded_;
  }

  // The shortest segment through the query that starts at point `neighbour`.
  [[nodiscard]] std::optional<Segment> find_shortest_segment(Row neighbour) const {
    const Point start = points_.get_point(neighbour);
    std::vector<double> products(points_.size(), 0.0);
    for (std::size_t feature = 0; feature < query_.size(); ++feature) {
      const std::span<const double> values = points_.coordinates.get_row(feature);
      const double centre = query_[feature];
      const double direction = start[feature] - centre;
      for (std::size_t index = 0; index < values.size(); ++index)
        products[index] += (values[index] - centre) * direction;
    }
    // The height of the triangle of the query and the two ends rejects nearly all points without a fit.
    const double max_squared_height = compute_dot_product(points_.tolerances, points_.tolerances);
    const double start_distance = squared_distances_[neighbour];
    std::optional<Row> end;
    for (Row index = 0; index < points_.size(); ++index) {
      const double distance = squared_distances_[index];
      const double product = products[index];
      const double squared_area = (1 - 1e-14) * start_distance * distance + product * std::abs(product);
      if (squared_area > max_squared_height * (start_distance + distance - 2 * product) || product >= 0)
        continue;
      if ((end && distance >= squared_distances_[*end]) || !is_distinct(index)) continue;
      if (fit_to_line(query_, start, points_.get_point(index), points_.tolerances).residual <= 1) end = index;
    }
    return end ? std::optional(Segment{start, points_.get_point(*end)}) : std::nullopt;
  }

  const PointSet& points_;
  Point query_;
  Row excluded_;
  std::vector<double> squared_distances_;
};

// Moves point `index` by `step_length` along `direction`, or by half of `direction` if that is shorter.
bool is_on_segment_after_step(const PointSet& points, Row index, const Point& direction) {
  double length = 0;
  for (std::size_t feature = 0; feature < direction.size(); ++feature)
    length = std::max(length, std::abs(direction[feature]) / points.tolerances[feature]);
  const double fraction = step_length / std::max(length, 2 * step_length);
  Point query = points.get_point(index);
  for (std::size_t feature = 0; feature < query.size(); ++feature)
    query[feature] += fraction * direction[feature];
  return SegmentSearch(points, std::move(query), index).find_segment().has_value();
}

Point compute_difference(const PointSet& points, Row from, Row to) {
  Point difference = points.get_point(to);
  std::ranges::transform(difference, points.get_point(from), difference.begin(), std::minus());
  return difference;
}

}  // namespace

std::vector<double> PointSet::get_point(Row index) const {
  Point point(coordinates.get_row_count());
  for (std::size_t feature = 0; feature < point.size(); ++feature)
    point[feature] = coordinates(feature, index);
  return point;
}

std::size_t find_segment_dimension(const PointSet& points, Row index) {
  const Point query = points.get_point(index);
  const std::optional<Segment> segment = SegmentSearch(points, query, index).find_segment();
  if (!segment) return 0;
  const auto& [start, end] = *segment;
  // The midpoint of its neighbours is what a grid or a regularly sampled trajectory gives.
  if (std::abs(fit_to_line(query, start, end, points.tolerances).position - 0.5) < 0.02) return 0;

  // Amounts at a fixed rate, such as hours and pay, lie on a line through the origin.
  std::size_t dimension = 0;
  Point origin = query;
  for (std::size_t feature = 0; feature < query.size(); ++feature) {
    if (std::abs(end[feature] - start[feature]) <= points.tolerances[feature]) continue;
    origin[feature] = 0;
    ++dimension;
  }
  const auto is_proportional = [&](const Point& inner, const Point& outer) {
    const LineFit fit = fit_to_line(inner, origin, outer, points.tolerances);
    return std::abs(fit.position) <= 1 && fit.residual <= 1;
  };
  return is_proportional(start, end) || is_proportional(end, start) ? 0 : dimension;
}

bool is_on_segment_after_local_step(const PointSet& points, Row index) {
  const SegmentSearch search(points, points.get_point(index), index);
  const std::optional<Segment> segment = search.find_segment();
  const auto is_off_line = [&](Row other) {
    const LineFit fit = fit_to_line(points.get_point(other), segment->start, segment->end, points.tolerances);
    // The ends' rounding errors grow with the distance beyond them.
    return fit.residual > 2 * (1 + std::abs(fit.position) + std::abs(1 - fit.position));
  };
  const std::vector<Row> neighbours =
      segment ? search.find_nearest(1, is_off_line) : search.find_neighbours();
  // If all points lie on one line, so does every step.
  if (neighbours.empty()) return segment.has_value();
  return is_on_segment_after_step(points, index, compute_difference(points, index, neighbours.back()));
}

bool is_on_segment_after_global_step(const PointSet& points, Row index) {
  const std::vector<Row> neighbours = SegmentSearch(points, points.get_point(index), index).find_neighbours();
  if (neighbours.empty()) return false;
  Point direction = compute_difference(points, (index + 1) % points.size(), (index + 2) % points.size());
  // A feature that is constant in the neighbourhood, as zeros in sparse data are, stays so.
  for (std::size_t feature = 0; feature < direction.size(); ++feature) {
    const std::span<const double> values = points.coordinates.get_row(feature);
    if (std::ranges::all_of(neighbours, [&](Row other) { return values[other] == values[index]; }))
      direction[feature] = 0;
  }
  return is_on_segment_after_step(points, index, direction);
}

}  // namespace foldwise
