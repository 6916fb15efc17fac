#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/confusion.h"
#include "report/html/score_groups.h"
#include "report/html/sections.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_roc_classes = 6;
constexpr double roc_resolution = 0.01;
constexpr double calibration_bin_count = 10;

Chart make_unit_square_chart(std::string x_title, std::string y_title) {
  const Scale unit_scale = Scale::make_linear({0, 1});
  Chart chart({unit_scale, std::move(x_title), unit_scale, std::move(y_title)});
  chart.add_line(std::array{Point{0, 0}, Point{1, 1}}, "guide");
  return chart;
}

void draw_roc_curve(Chart& chart, const StudyResult& result, std::size_t label, const std::string& color) {
  const std::vector<ScoreGroup> groups = group_by_class_score(result, label);
  const ScoreGroup totals = sum_score_groups(groups);
  if (totals.positive_weight == 0 || totals.positive_weight == totals.weight) return;
  std::vector<Point> roc_points = {{0, 0}};
  Point current;
  double area = 0;
  for (std::size_t i = groups.size(); i-- > 0;) {
    const Point delta{
        (groups[i].weight - groups[i].positive_weight) / (totals.weight - totals.positive_weight),
        groups[i].positive_weight / totals.positive_weight};
    area += delta.x * (current.y + delta.y / 2);
    current = {current.x + delta.x, current.y + delta.y};
    if (i > 0 && current.x + current.y - roc_points.back().x - roc_points.back().y < roc_resolution) continue;
    roc_points.push_back(current);
    chart.add_marker(current, "unseen." + color,
                     fmt::format("From {:.3g} up: recall {:.2f}, specificity {:.2f}", groups[i].score,
                                 current.y, std::abs(1 - current.x)));
  }
  chart.add_line(roc_points, color);
  chart.add_legend_entry(
      color, fmt::format("{}: area {:.3f}", quote_text(result.get_schema().classes[label]), area));
}

Markup render_roc_figure(const StudyResult& result) {
  const MetricContext& metric_context = result.out_of_fold->metric_context;
  const bool can_rank = metric_context.class_count == 2 ||
                        (metric_context.has_probabilities && metric_context.class_count <= max_roc_classes);
  if (!can_rank) return {};
  Chart chart = make_unit_square_chart("1 − specificity", "recall");
  if (metric_context.class_count == 2) {
    draw_roc_curve(chart, result, metric_context.positive_class, get_series_color(0));
  } else {
    for (std::size_t label = 0; label < metric_context.class_count; ++label)
      draw_roc_curve(chart, result, label, get_series_color(label));
  }
  return chart.render_figure(
      "ROC curve", result.problem->plan.is_leave_one_out()
                       ? "Pooling leave-one-out predictions understates the area of a weak model."
                       : "Every threshold, over all held-out rows together. The diagonal is chance.");
}

Markup render_calibration_figure(const StudyResult& result) {
  const MetricContext& metric_context = result.out_of_fold->metric_context;
  if (!metric_context.has_probabilities) return {};
  const bool is_binary = metric_context.class_count == 2;
  const std::vector<ScoreGroup> groups =
      is_binary ? group_by_class_score(result, metric_context.positive_class) : group_by_confidence(result);
  const double total = sum_score_groups(groups).weight;
  Chart chart =
      is_binary
          ? make_unit_square_chart(
                "predicted probability",
                "fraction that is " + quote_text(result.get_schema().classes[metric_context.positive_class]))
          : make_unit_square_chart("probability of the predicted class", "fraction that is correct");
  std::vector<Point> points;
  ScoreGroup bin;
  double remaining_weight = total;
  for (const ScoreGroup& group : groups) {
    bin = {bin.score + group.score * group.weight, bin.positive_weight + group.positive_weight,
           bin.weight + group.weight};
    remaining_weight -= group.weight;
    const bool is_full =
        bin.weight >= total / calibration_bin_count && remaining_weight > total / calibration_bin_count / 2;
    if (!is_full && &group != &groups.back()) continue;
    const Point point = points.emplace_back(Point{bin.score / bin.weight, bin.positive_weight / bin.weight});
    chart.add_marker(point, get_series_color(0),
                     fmt::format("Predicted {:.3f}, observed {:.3f}", point.x, point.y));
    bin = {};
  }
  chart.add_line(points, get_series_color(0));
  return chart.render_figure(
      "Calibration", "Each dot pools rows of similar probability. A calibrated model lies on the diagonal.");
}

}  // namespace

Markup render_classification_section(const StudyResult& result) {
  if (!result.out_of_fold || result.get_schema().task != Task::classification) return {};
  return render_section("Where it is right and wrong", "Predictions for rows that the model had not seen.",
                        render_figure_grid({render_confusion_figures(result), render_roc_figure(result),
                                            render_calibration_figure(result)}));
}

}  // namespace foldwise::html
