#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/html/chart.h"

namespace foldwise::html {

// A scatter plot of a seeded random sample of `count` rows.
class ScatterPlot {
 public:
  ScatterPlot(std::size_t count, std::uint64_t seed);

  // Indices in [0, count).
  [[nodiscard]] const std::vector<std::uint32_t>& get_sampled_indices() const { return sampled_indices_; }
  void add_point(Point point, std::string tooltip);

  [[nodiscard]] Interval compute_x_range() const { return compute_range(&Point::x); }
  [[nodiscard]] Interval compute_y_range() const { return compute_range(&Point::y); }
  // Makes a chart in `frame` with a marker for each point.
  [[nodiscard]] Chart make_chart(Chart::Frame frame) const;
  // " A random 600 rows are shown.", or empty if all rows are plotted.
  [[nodiscard]] std::string format_sampling_note() const;

 private:
  [[nodiscard]] Interval compute_range(double Point::* coordinate) const;

  std::size_t count_;
  std::vector<std::uint32_t> sampled_indices_;
  std::vector<Point> points_;
  std::vector<std::string> tooltips_;
};

}  // namespace foldwise::html
