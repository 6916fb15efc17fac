// A responsive inline SVG chart whose text size is independent of its width.
//
// Labels and markers are positioned by percentages, and shapes are in a stretched inner <svg>. Titles and the
// legend, which contain user data, are HTML so that they wrap.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/html/markup.h"
#include "report/html/scale.h"

namespace foldwise::html {

struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  Interval x;
  Interval y;
};

inline constexpr std::size_t series_color_count = 6;

// The CSS color class of series `index`, such as "series-1".
[[nodiscard]] std::string get_series_color(std::size_t index);

// The x-axis labels, for the bottom of an <svg> that is at least `min_width` pixels wide.
[[nodiscard]] Markup render_x_axis_labels(const Scale& scale, double min_width);

// `style` is a dot-separated list of CSS classes. `tooltip` is shown on hover. Non-finite points are skipped.
class Chart {
 public:
  struct Frame {
    Scale x;
    std::string x_title;
    Scale y;
    std::string y_title;
    // In pixels.
    int height = 220;
    bool has_grid = true;
  };

  explicit Chart(Frame frame) : frame_(std::move(frame)) {}

  void add_line(std::span<const Point> points, std::string_view style);
  void add_horizontal_line(double y, std::string_view style);
  // Fills the area between `lower` and `upper`, which have the same x values.
  void add_band(std::span<const Point> lower, std::span<const Point> upper, std::string_view style);
  void add_boxes(std::span<const Box> boxes, std::string_view style, std::string_view tooltip,
                 double opacity = 1);
  void add_marker(Point point, std::string_view style, std::string_view tooltip);
  void add_legend_entry(std::string_view style, std::string_view label);

  [[nodiscard]] Markup render_figure(std::string_view title, std::string_view caption) const;

 private:
  [[nodiscard]] std::string format_coordinates(Point point) const;
  [[nodiscard]] std::string format_path(std::span<const Point> points) const;
  [[nodiscard]] Markup render_y_axis() const;

  Frame frame_;
  Markup shapes_;
  Markup markers_;
  Markup legend_entries_;
};

}  // namespace foldwise::html
