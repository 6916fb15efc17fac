// Finds the line segment between two rows on which a point lies, up to the rounding of the values.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise {

// Rows without missing values, with each feature divided by its standard deviation and not centred.
struct PointSet {
  // Features by points.
  Matrix coordinates;
  // For each feature, the largest error that rounding explains.
  std::vector<double> tolerances;
  // In tolerances: how far both ends of a segment must be from a point on it, in at least two features.
  double min_separation = 2;

  [[nodiscard]] std::size_t size() const { return coordinates.get_column_count(); }
  [[nodiscard]] std::vector<double> get_point(Row index) const;
};

// The number of features that vary along a segment that contains point `index`; zero if there is no such
// segment. Two ordinary structures do not count: evenly spaced points, and points that are proportional.
[[nodiscard]] std::size_t find_segment_dimension(const PointSet& points, Row index);

// Two controls for find_segment_dimension: whether point `index` lies on a segment after a small step.
//
// A step towards a neighbour stays on any curve or plane that the points fill. It leaves a true segment,
// unless segments are dense in relation to the tolerances.
[[nodiscard]] bool is_on_segment_after_local_step(const PointSet& points, Row index);

// A step along the difference of two other points, which must be in random order. It leaves a true segment,
// and a curve too, but stays in any linear subspace that holds all points.
[[nodiscard]] bool is_on_segment_after_global_step(const PointSet& points, Row index);

}  // namespace foldwise
