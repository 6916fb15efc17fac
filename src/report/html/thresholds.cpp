// For two classes: the trade-off between recall and precision, as a curve and as a table.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/score_groups.h"
#include "report/html/sections.h"
#include "report/performance_sentences.h"

namespace foldwise::html {
namespace {

// The result of flagging every row whose score is above `threshold`.
struct OperatingPoint {
  double threshold = 0;
  double flagged_fraction = 0;
  double recall = 0;
  double precision = 0;
};

// One for each of `groups`, from the highest threshold down. Each threshold lies between two scores.
std::vector<OperatingPoint> compute_operating_points(std::span<const ScoreGroup> groups) {
  const ScoreGroup totals = sum_score_groups(groups);
  std::vector<OperatingPoint> points;
  ScoreGroup flagged;
  for (std::size_t i = groups.size(); i-- > 0;) {
    flagged.positive_weight += groups[i].positive_weight;
    flagged.weight += groups[i].weight;
    points.push_back({i > 0 ? std::midpoint(groups[i - 1].score, groups[i].score) : -INFINITY,
                      flagged.weight / totals.weight, flagged.positive_weight / totals.positive_weight,
                      flagged.positive_weight / flagged.weight});
  }
  return points;
}

// The rates are those of the summary, which for a chosen threshold are cross-fitted.
OperatingPoint get_current_point(const StudyResult& result, double prevalence) {
  const DecisionMetrics& decisions = *result.decision_metrics;
  const double flagged_fraction =
      prevalence * decisions.sensitivity + (1 - prevalence) * (1 - decisions.specificity);
  return {decisions.threshold.value_or(0), flagged_fraction, decisions.sensitivity,
          flagged_fraction > 0 ? decisions.precision : missing};
}

// Three decimals, or more to tell it from a probability of 0 or 1.
std::string format_threshold(double threshold) {
  const double distance = std::min(std::abs(threshold), std::abs(1 - threshold));
  return fmt::format("{:.{}f}", threshold,
                     distance > 0 ? std::clamp<int>(std::ceil(-std::log10(distance)) + 1, 3, 8) : 3);
}

std::string describe_operating_point(const OperatingPoint& point) {
  return fmt::format("Above {}: recall {:.2f}, precision {:.2f}", format_threshold(point.threshold),
                     point.recall, point.precision);
}

Markup render_precision_recall_figure(std::span<const OperatingPoint> points, const OperatingPoint& current) {
  constexpr double recall_resolution = 0.01;
  const Scale unit_scale = Scale::make_linear({0, 1});
  Chart chart({unit_scale, "recall", unit_scale, "precision", 260});
  chart.add_horizontal_line(points.back().precision, "guide");
  std::vector<Point> curve;
  for (const OperatingPoint& point : points) {
    const bool is_last = &point == &points.back();
    if (!is_last && point.recall < (curve.empty() ? 0 : curve.back().x) + recall_resolution) continue;
    curve.push_back({point.recall, point.precision});
    if (!is_last)
      chart.add_marker(curve.back(), "unseen." + get_series_color(0), describe_operating_point(point));
  }
  chart.add_line(curve, get_series_color(0));
  chart.add_marker({current.recall, current.precision}, "pick", describe_operating_point(current));
  return chart.render_figure("Precision and recall",
                             "The ring is the threshold in use. The horizontal line is chance.");
}

// The points that flag about a round fraction of the rows, and at least a few rows.
std::vector<OperatingPoint> select_round_points(std::span<const OperatingPoint> points,
                                                std::size_t row_count) {
  constexpr std::array fractions = {0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2,
                                    0.3,   0.4,   0.5,   0.6,  0.7,  0.8,  0.9};
  constexpr double min_flagged_count = 20;
  constexpr double max_recall = 0.99;
  const double prevalence = points.back().precision;
  std::vector<OperatingPoint> selected;
  for (const double fraction : fractions) {
    if (fraction < 0.1 && (fraction * row_count < min_flagged_count || fraction < prevalence / 12)) continue;
    const auto point =
        std::ranges::lower_bound(points, fraction - 1e-9, {}, &OperatingPoint::flagged_fraction);
    if (point + 1 >= points.end() || (!selected.empty() && selected.back().threshold == point->threshold))
      continue;
    selected.push_back(*point);
    if (point->recall >= max_recall || fraction >= std::max(0.5, 1.5 * prevalence)) break;
  }
  return selected;
}

Markup render_threshold_row(const OperatingPoint& point, double prevalence, bool is_current) {
  const ScoreFormat format(0, 0.5);
  const double lift = point.precision / prevalence;
  return make_element(
      is_current ? "tr.current" : "tr",
      {make_element("th", {format_threshold(point.threshold),
                           is_current ? Markup{" ", make_element("small", "in use")} : Markup()}),
       make_element("td.number", format_percentage(point.flagged_fraction)),
       make_element("td.number", format(point.recall)), make_element("td.number", format(point.precision)),
       make_element("td.number", std::isnan(lift) ? "-" : fmt::format("{:.1f}×", lift))});
}

Markup render_threshold_table(const StudyResult& result, std::span<const OperatingPoint> points,
                              const OperatingPoint& current) {
  const double prevalence = points.back().precision;
  Markup heading = make_element("th", "threshold");
  for (const char* name : {"flagged", "recall", "precision", "lift"})
    heading += make_element("th.number", name);
  Markup higher_rows;
  Markup lower_rows;
  for (const OperatingPoint& point : select_round_points(points, result.get_row_count())) {
    if (format_threshold(point.threshold) == format_threshold(current.threshold)) continue;
    (point.threshold > current.threshold ? higher_rows : lower_rows) +=
        render_threshold_row(point, prevalence, false);
  }
  const Markup rows = {higher_rows, render_threshold_row(current, prevalence, true), lower_rows};
  return make_element(
      "figure",
      {make_element("h3", "Thresholds"),
       make_element("table.thresholds",
                    {make_element("thead", make_element("tr", heading)), make_element("tbody", rows)}),
       make_element("figcaption",
                    fmt::format("Lift is precision over the {} that flagging rows at random would give.",
                                format_percentage(prevalence)))});
}

}  // namespace

Markup render_thresholds_section(const StudyResult& result) {
  if (!result.out_of_fold || !result.decision_metrics) return {};
  const Schema& schema = result.get_schema();
  const std::vector<OperatingPoint> points =
      compute_operating_points(group_by_class_score(result, schema.positive_class));
  // Predicted labels offer no choice.
  if (points.size() < 3 || points.back().precision == 0 || points.back().precision == 1) return {};
  const OperatingPoint current = get_current_point(result, points.back().precision);
  return render_section("How many rows to flag",
                        fmt::format("A row is flagged as {0} when its {1} is above the threshold. Recall is "
                                    "the fraction of {0} rows that are "
                                    "flagged, and precision is the fraction of flagged rows that are {0}.",
                                    quote_text(schema.classes[schema.positive_class]),
                                    result.decision_metrics->threshold ? "probability" : "margin"),
                        render_figure_grid({render_precision_recall_figure(points, current),
                                            render_threshold_table(result, points, current)}));
}

}  // namespace foldwise::html
