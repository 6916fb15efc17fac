#include "report/html/interval_table.h"

#include <cmath>

#include "report/axis_range.h"
#include "report/html/chart.h"
#include "report/result_format.h"

namespace foldwise::html {
namespace {

constexpr double min_plot_width = 200;

Scale make_interval_scale(std::span<const IntervalRow> rows, double reference_score) {
  std::vector<double> values = {reference_score};
  for (const IntervalRow& row : rows) {
    values.push_back(row.score);
    if (row.interval) values.insert(values.end(), {row.interval->low, row.interval->high});
  }
  return Scale::make_linear(compute_axis_range(std::move(values)));
}

Markup render_interval_plot(const IntervalRow& row, double reference_score, const Scale& scale) {
  if (std::isnan(row.score)) return {};
  const auto format_position = [&](double score) { return format_svg_percent(scale.normalize_value(score)); };
  Markup marks = make_element("title", format_with_interval(row.score, row.interval));
  if (!std::isnan(reference_score)) {
    const std::string position = format_position(reference_score);
    marks += make_element("line.reference", {}, {{"x1", position}, {"x2", position}, {"y2", "100%"}});
  }
  if (const auto& interval = row.interval) {
    marks += make_element("line.interval", {},
                          {{"x1", format_position(interval->low)},
                           {"x2", format_position(interval->high)},
                           {"y1", "50%"},
                           {"y2", "50%"}});
  }
  marks += make_element("circle", {}, {{"cx", format_position(row.score)}, {"cy", "50%"}, {"r", "5"}});
  return make_element("svg", marks);
}

}  // namespace

Markup render_interval_table(const IntervalTableFrame& frame, const Metric& metric,
                             std::span<const IntervalRow> rows) {
  const Scale scale = make_interval_scale(rows, frame.reference_score);
  const Markup heading = make_element(
      "tr", {make_element("th", frame.name_heading),
             make_element("th.range", metric.higher_is_better ? "better →" : "← better"),
             make_element("th.number", metric.name), make_element("th.verdict", frame.remark_heading)});
  Markup body;
  for (const IntervalRow& row : rows) {
    body += make_element(row.selector,
                         {make_element("th", row.name),
                          make_element("td.range", render_interval_plot(row, frame.reference_score, scale)),
                          make_element("td.number", row.score_text), make_element("td.verdict", row.remark)});
  }
  const Markup axis = make_element(
      "tr", {make_element("td"),
             make_element("td.range", make_element("svg", render_x_axis_labels(scale, min_plot_width)))});
  return make_element(frame.selector, {make_element("thead", heading), make_element("tbody", body),
                                       make_element("tfoot", axis)});
}

}  // namespace foldwise::html
