#include "report/html/scatter.h"

#include <fmt/core.h>

#include "core/random.h"
#include "report/axis_range.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_points = 600;

}  // namespace

ScatterPlot::ScatterPlot(std::size_t count, std::uint64_t seed)
    : count_(count), sampled_indices_(Random(seed, "report rows").sample_indices(count, max_points)) {}

void ScatterPlot::add_point(Point point, std::string tooltip) {
  points_.push_back(point);
  tooltips_.push_back(std::move(tooltip));
}

Interval ScatterPlot::compute_range(double Point::* coordinate) const {
  std::vector<double> values;
  values.reserve(points_.size());
  for (const Point& point : points_) values.push_back(point.*coordinate);
  return compute_axis_range(std::move(values));
}

Chart ScatterPlot::make_chart(Chart::Frame frame) const {
  Chart chart(std::move(frame));
  for (std::size_t i = 0; i < points_.size(); ++i) chart.add_marker(points_[i], "speck", tooltips_[i]);
  return chart;
}

std::string ScatterPlot::format_sampling_note() const {
  return sampled_indices_.size() < count_
             ? fmt::format(" A random {} rows are shown.", sampled_indices_.size())
             : "";
}

}  // namespace foldwise::html
