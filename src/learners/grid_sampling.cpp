#include "learners/grid_sampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/random.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "foldwise/options.h"
#include "io/numbers.h"
#include "learners/drawn_axis.h"
#include "learners/value_range.h"

namespace foldwise {
namespace {

bool is_drawn(const GridAxis& axis) {
  const auto* text = axis.values.size() > 1 ? std::get_if<std::string>(&axis.values.back()) : nullptr;
  return text != nullptr && *text == drawn_axis_marker;
}

// A grid axis with random access by index: explicit values first, then those of its unexpanded ranges.
class IndexedAxis {
 public:
  IndexedAxis(const LearnerInfo& info, const GridAxis& axis) {
    const Parameter& parameter = *std::ranges::find(info.parameters, axis.name, &Parameter::name);
    for (const ParameterValue& value : axis.values) {
      const auto* text = std::get_if<std::string>(&value);
      if (text != nullptr && is_range_text(*text) && !parameter.accepts_value(value)) {
        size_ += ranges_.emplace_back(parse_range(parameter, *text)).count;
      } else {
        explicit_values_.push_back(value);
        ++size_;
      }
    }
    size_ = std::min(size_, std::numeric_limits<double>::max());
  }

  [[nodiscard]] double get_size() const { return size_; }

  [[nodiscard]] ParameterValue get_value(double index) const {
    if (index < static_cast<double>(explicit_values_.size()))
      return explicit_values_[static_cast<std::size_t>(index)];
    index -= static_cast<double>(explicit_values_.size());
    auto range = ranges_.begin();
    for (; range + 1 != ranges_.end() && index >= range->count; ++range) index -= range->count;
    return range->get_value(index);
  }

 private:
  std::vector<ParameterValue> explicit_values_;
  std::vector<ValueRange> ranges_;
  double size_ = 0;
};

// An index on each axis.
using GridPoint = std::vector<double>;

std::vector<GridPoint> sample_points(std::span<const IndexedAxis> axes, double grid_size, std::size_t count,
                                     std::uint64_t seed) {
  Random random(seed, "random search");
  std::set<GridPoint> points;
  GridPoint point(axes.size());
  if (grid_size <= std::numeric_limits<std::uint32_t>::max()) {
    for (std::size_t index : random.sample_indices(static_cast<std::size_t>(grid_size), count)) {
      for (std::size_t axis = axes.size(); axis-- > 0;) {
        const auto axis_size = static_cast<std::size_t>(axes[axis].get_size());
        point[axis] = static_cast<double>(index % axis_size);
        index /= axis_size;
      }
      points.insert(point);
    }
    return {points.begin(), points.end()};
  }
  // The grid is so much larger than the sample that a point is seldom drawn twice.
  while (points.size() < count) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      point[axis] = std::floor(random.draw_uniform() * axes[axis].get_size());
    points.insert(point);
  }
  return {points.begin(), points.end()};
}

// At most `count` points, one for each draw of the drawn axes, in the order of the draws.
std::vector<GridPoint> zip_draws(const ParameterGrid& grid, std::span<const IndexedAxis> axes,
                                 std::size_t count, std::uint64_t seed) {
  for (const GridAxis& axis : grid) {
    if (is_drawn(axis)) count = std::min(count, axis.values.size() - 1);
  }
  std::vector<GridPoint> points(count);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    Random random(seed, "random search of " + grid[axis].name);
    for (std::size_t draw = 0; draw < count; ++draw) {
      points[draw].push_back(is_drawn(grid[axis])
                                 ? static_cast<double>(draw)
                                 : std::floor(random.draw_uniform() * axes[axis].get_size()));
    }
  }
  return points;
}

}  // namespace

double count_candidates(const LearnerInfo& info, const ParameterGrid& grid) {
  if (std::ranges::any_of(grid, is_drawn)) return std::numeric_limits<double>::infinity();
  double count = 1;
  for (const GridAxis& axis : grid)
    count = std::min(count * IndexedAxis(info, axis).get_size(), std::numeric_limits<double>::max());
  return count;
}

void require_expandable(const LearnerInfo& info, const ParameterGrid& grid) {
  const double count = count_candidates(info, grid);
  if (count <= max_candidates) return;
  if (std::isinf(count))
    throw InputError(
        fmt::format("the grid of {} has a distribution, so it needs --search random.", info.name));
  throw InputError(fmt::format(
      "the grid of {} has {}, and the limit is {}. Try fewer values, or sample it with --search random.",
      info.name, format_candidate_count(count), format_with_commas(max_candidates)));
}

std::vector<Params> sample_candidates(const LearnerInfo& info, const ParameterGrid& grid, std::size_t count,
                                      std::uint64_t seed) {
  const double grid_size = count_candidates(info, grid);
  if (count > max_candidates && grid_size > max_candidates) {
    throw InputError(fmt::format("--candidates is {}, and the limit is {}. Draw fewer.",
                                 format_with_commas(count), format_with_commas(max_candidates)));
  }
  std::vector<IndexedAxis> axes;
  axes.reserve(grid.size());
  for (const GridAxis& axis : grid) axes.emplace_back(info, axis);

  std::vector<Params> candidates;
  // Draws may repeat, and unexpanded ranges may overlap or round to equal values.
  std::set<std::vector<ParameterValue>> seen;
  for (const GridPoint& point : std::isinf(grid_size) ? zip_draws(grid, axes, count, seed)
                                                      : sample_points(axes, grid_size, count, seed)) {
    std::vector<ParameterValue> values;
    Params params(info.parameters);
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      params = params.with_value(grid[axis].name, values.emplace_back(axes[axis].get_value(point[axis])));
    if (seen.insert(std::move(values)).second) candidates.push_back(std::move(params));
  }
  return candidates;
}

std::string format_candidate_count(double count) {
  if (std::isinf(count)) return "the distributions' candidates";
  return count < max_exact_integer ? format_count(static_cast<std::size_t>(count), "candidate")
                                   : format_significant(count) + " candidates";
}

}  // namespace foldwise
