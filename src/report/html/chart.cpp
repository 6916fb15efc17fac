#include "report/html/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace foldwise::html {
namespace {

constexpr double view_box_size = 1000;
// In pixels: the font metrics of axis labels, and the chart width on a small phone.
constexpr double character_width = 7.2;
constexpr double line_height = 20;
constexpr double min_figure_width = 280;

bool is_finite(Point point) { return std::isfinite(point.x) && std::isfinite(point.y); }

std::string make_selector(std::string_view tag, std::string_view style) {
  return fmt::format("{}.{}", tag, style);
}

Markup render_tooltip(std::string_view text) { return text.empty() ? Markup() : make_element("title", text); }

}  // namespace

std::string get_series_color(std::size_t index) {
  return fmt::format("series-{}", index % series_color_count + 1);
}

Markup render_x_axis_labels(const Scale& scale, double min_width) {
  Markup labels;
  for (const auto& [value, label] :
       scale.select_ticks(min_width, (scale.get_max_label_width() + 1) * character_width))
    labels +=
        make_element("text.below", label,
                     {{"x", format_svg_percent(scale.normalize_value(value))}, {"y", "100%"}, {"dy", "18"}});
  return labels;
}

std::string Chart::format_coordinates(Point point) const {
  const auto to_view_box = [](double position) { return view_box_size * std::clamp(position, 0.0, 1.0); };
  return fmt::format("{:.4g} {:.4g}", to_view_box(frame_.x.normalize_value(point.x)),
                     to_view_box(1 - frame_.y.normalize_value(point.y)));
}

std::string Chart::format_path(std::span<const Point> points) const {
  std::string path;
  for (const Point point : points) {
    if (is_finite(point)) path += (path.empty() ? "M" : "L") + format_coordinates(point);
  }
  return path;
}

void Chart::add_line(std::span<const Point> points, std::string_view style) {
  shapes_ += make_element(make_selector("path.line", style), {}, {{"d", format_path(points)}});
}

void Chart::add_horizontal_line(double y, std::string_view style) {
  add_line(std::array{Point{frame_.x.start, y}, Point{frame_.x.end, y}}, style);
}

void Chart::add_band(std::span<const Point> lower, std::span<const Point> upper, std::string_view style) {
  std::vector<Point> outline(lower.begin(), lower.end());
  outline.insert(outline.end(), upper.rbegin(), upper.rend());
  shapes_ += make_element(make_selector("path.band", style), {}, {{"d", format_path(outline)}});
}

void Chart::add_boxes(std::span<const Box> boxes, std::string_view style, std::string_view tooltip,
                      double opacity) {
  std::string path;
  for (const auto& [x, y] : boxes) {
    path += format_path(
        std::array{Point{x.low, y.low}, Point{x.high, y.low}, Point{x.high, y.high}, Point{x.low, y.high}});
  }
  shapes_ += make_element(make_selector("path.box", style), render_tooltip(tooltip),
                          {{"d", path}, {"fill-opacity", opacity < 1 ? fmt::format("{:.2f}", opacity) : ""}});
}

void Chart::add_marker(Point point, std::string_view style, std::string_view tooltip) {
  if (!is_finite(point)) return;
  markers_ += make_element(make_selector("circle", style), render_tooltip(tooltip),
                           {{"cx", format_svg_percent(frame_.x.normalize_value(point.x))},
                            {"cy", format_svg_percent(1 - frame_.y.normalize_value(point.y))},
                            {"r", "3"}});
}

void Chart::add_legend_entry(std::string_view style, std::string_view label) {
  legend_entries_ += make_element("li", {make_element(make_selector("i", style)), label});
}

Markup Chart::render_y_axis() const {
  Markup axis;
  for (const auto& [value, label] : frame_.y.select_ticks(frame_.height, line_height)) {
    const std::string y = format_svg_percent(1 - frame_.y.normalize_value(value));
    if (frame_.has_grid) axis += make_element("line.grid", {}, {{"x2", "100%"}, {"y1", y}, {"y2", y}});
    axis += make_element("text.beside", label, {{"x", "-8"}, {"y", y}, {"dy", "4"}});
  }
  return axis;
}

Markup Chart::render_figure(std::string_view title, std::string_view caption) const {
  const double right = frame_.x.get_max_label_width() * character_width / 2;
  const double left = std::max(frame_.y.get_max_label_width() * character_width + 10, right);
  const Markup shapes =
      make_element("svg", shapes_,
                   {{"viewBox", fmt::format("0 0 {0} {0}", view_box_size)}, {"preserveAspectRatio", "none"}});
  const Markup svg = make_element(
      "svg",
      {render_y_axis(), render_x_axis_labels(frame_.x, min_figure_width - left - right), shapes, markers_},
      {{"height", std::to_string(frame_.height)}, {"role", "img"}, {"aria-label", std::string(title)}});
  return make_element("figure",
                      {make_element("h3", title), make_element("p.y-title", frame_.y_title),
                       make_element("div.plot", {svg, make_element("p.x-title", frame_.x_title)},
                                    {{"style", fmt::format("margin:0 {:.0f}px 0 {:.0f}px", right, left)}}),
                       legend_entries_.empty() ? Markup() : make_element("ul.legend", legend_entries_),
                       make_element("figcaption", caption)});
}

}  // namespace foldwise::html
