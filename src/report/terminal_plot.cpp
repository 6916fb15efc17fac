#include "report/terminal_plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/axis_range.h"
#include "report/result_format.h"

namespace foldwise {
namespace {

constexpr std::size_t width = 60;
constexpr std::size_t height = 13;
constexpr std::size_t margin = 12;
constexpr std::size_t page_width = 80;

std::vector<std::size_t> compute_canvas_columns(const std::vector<double>& x) {
  std::vector<std::size_t> columns;
  columns.reserve(x.size());
  for (const double value : x) {
    columns.push_back(x.back() == x.front()
                          ? width / 2
                          : std::lround((value - x.front()) / (x.back() - x.front()) * (width - 1)));
  }
  return columns;
}

void draw_line(const PlotLine& line, const std::vector<std::size_t>& columns, Interval extent,
               std::vector<std::string>& canvas) {
  const auto draw_point = [&](std::size_t column, double value) {
    if (!std::isfinite(value)) return;
    const double depth = std::clamp((extent.high - value) / (extent.high - extent.low), 0.0, 1.0);
    canvas[std::lround(depth * (height - 1))][column] = line.marker;
  };
  for (std::size_t point = 0; point < columns.size(); ++point) {
    draw_point(columns[point], line.values[point]);
    if (point == 0 || !std::isfinite(line.values[point - 1] + line.values[point])) continue;
    const std::size_t from = columns[point - 1];
    for (std::size_t column = from + 2; column + 1 < columns[point]; column += 2) {
      draw_point(column, std::lerp(line.values[point - 1], line.values[point],
                                   static_cast<double>(column - from) / (columns[point] - from)));
    }
  }
}

// Omits labels that would overlap a neighbor. The first and last labels have priority.
std::string format_tick_labels(const TerminalPlot& plot, const std::vector<std::size_t>& columns) {
  std::string text(page_width, ' ');
  const auto draw_label = [&](std::size_t point) {
    const std::string& label = plot.x_ticks[point];
    const std::size_t start =
        std::min(margin + 2 + columns[point] - label.size() / 2, page_width - label.size() - 1);
    if (text.substr(start - 2, label.size() + 4).find_first_not_of(' ') == std::string::npos)
      text.replace(start, label.size(), label);
  };
  draw_label(columns.size() - 1);
  for (std::size_t point = 0; point + 1 < columns.size(); ++point) draw_label(point);
  return text;
}

}  // namespace

std::vector<std::string> render_plot(const TerminalPlot& plot) {
  std::vector<double> values;
  for (const PlotLine& line : plot.lines) values.insert(values.end(), line.values.begin(), line.values.end());
  const Interval extent = compute_axis_range(values);
  const std::vector<std::size_t> columns = compute_canvas_columns(plot.x);
  std::vector<std::string> canvas(height, std::string(width, ' '));
  for (const PlotLine& line : plot.lines) draw_line(line, columns, extent, canvas);

  const ScoreFormat format(extent.high - extent.low, std::max(std::abs(extent.low), std::abs(extent.high)));
  for (std::size_t row = 0; row < height; ++row) {
    const double value = std::lerp(extent.high, extent.low, static_cast<double>(row) / (height - 1));
    std::string label = row % 4 == 0 ? format(value) : "";
    // Out-of-range values are clamped to the edge, whose label then gets ">=" or "<=".
    if (row == 0 && std::ranges::any_of(values, [&](double other) { return other > extent.high; }))
      label.insert(0, ">= ");
    if (row == height - 1 && std::ranges::any_of(values, [&](double other) { return other < extent.low; }))
      label.insert(0, "<= ");
    canvas[row] = fmt::format("{:>{}} |{}", label, margin, canvas[row]);
  }
  canvas.push_back(fmt::format("{:{}} +{}", "", margin, std::string(width, '-')));
  canvas.push_back(format_tick_labels(plot, columns));
  canvas.push_back(fmt::format("{:{}}  {:^{}}", "", margin, plot.x_label, width));
  canvas.emplace_back(margin - 1, ' ');
  for (const PlotLine& line : plot.lines) {
    const std::string legend_entry = fmt::format("   {} {}", line.marker, line.label);
    if (canvas.back().size() + legend_entry.size() > page_width) canvas.emplace_back(margin - 1, ' ');
    canvas.back() += legend_entry;
  }
  return canvas;
}

}  // namespace foldwise
