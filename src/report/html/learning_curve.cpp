#include <fmt/core.h>

#include <cmath>

#include "core/string_format.h"
#include "report/axis_range.h"
#include "report/curve_sentences.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "report/model_ranking.h"

namespace foldwise::html {
namespace {

// A model's training or validation scores, with their error band.
struct BandedSeries {
  std::vector<Point> center;
  std::vector<Point> lower;
  std::vector<Point> upper;

  void add_point(double rows, double score, double spread) {
    center.push_back({rows, score});
    lower.push_back({rows, score - spread});
    upper.push_back({rows, score + spread});
  }
};

struct CurveSeries {
  BandedSeries training;
  BandedSeries validation;
};

bool has_spread(const LearningCurves& curve) {
  return !std::isnan(curve.models.front().points.back().validation_deviation);
}

CurveSeries make_curve_series(const LearningCurves& curve, const ModelCurve& model) {
  CurveSeries series;
  for (std::size_t size = 0; size < curve.row_counts.size(); ++size) {
    const CurvePoint& point = model.points[size];
    series.training.add_point(curve.row_counts[size], point.training_score, point.training_deviation);
    series.validation.add_point(curve.row_counts[size], point.validation_score,
                                has_spread(curve) ? point.validation_deviation : point.standard_error);
  }
  return series;
}

Scale make_score_scale(const LearningCurves& curve) {
  std::vector<double> scores;
  for (const ModelCurve& model : curve.models) {
    const auto [training, validation] = make_curve_series(curve, model);
    for (const auto* points : {&training.center, &validation.center, &validation.lower, &validation.upper}) {
      for (const Point point : *points) scores.push_back(point.y);
    }
  }
  const Interval extent = compute_axis_range(std::move(scores));
  return Scale::make_linear({std::min(extent.low, curve.goal), std::max(extent.high, curve.goal)});
}

void draw_model_curves(Chart& chart, const StudyResult& result, std::size_t index) {
  const LearningCurves& curve = *result.curve;
  const ModelCurve& model = curve.models[index];
  const bool is_single_model = curve.models.size() == 1;
  const std::string color = get_series_color(index);
  const std::string training_color = is_single_model ? get_series_color(1) : color;
  const auto [training, validation] = make_curve_series(curve, model);
  if (is_single_model) chart.add_band(training.lower, training.upper, training_color);
  if (index == curve.selected_index) chart.add_band(validation.lower, validation.upper, color);
  chart.add_line(training.center, "dashed." + training_color);
  chart.add_line(validation.center, color);

  const ModelResult& model_result = result.selection.models[model.model_index];
  const ScoreFormat format = make_score_format(result);
  for (std::size_t size = 0; size < curve.row_counts.size(); ++size) {
    const CurvePoint& point = model.points[size];
    const std::string tooltip =
        fmt::format("{} on {}: validation {}, training {}",
                    format_candidate_name(model_result.get_learner_info(), point.params, model_result.axes),
                    format_count(curve.row_counts[size], "row"), format(point.validation_score),
                    format(point.training_score));
    chart.add_marker(training.center[size], "hollow." + training_color, tooltip);
    chart.add_marker(validation.center[size], color, tooltip);
  }
  chart.add_legend_entry(color, is_single_model ? "validation"
                                                : fmt::format("{}: {}", format_curve_name(result, model),
                                                              get_name(model.diagnosis)));
}

}  // namespace

Markup render_curve_section(const StudyResult& result) {
  if (!result.curve) return {};
  const LearningCurves& curve = *result.curve;
  const Metric& metric = result.get_primary_metric();
  Chart chart({Scale::make_linear({0, static_cast<double>(curve.row_counts.back())}), "training rows",
               make_score_scale(curve),
               fmt::format("{} ({} is better)", metric.name, metric.higher_is_better ? "higher" : "lower"),
               320});
  chart.add_horizontal_line(curve.goal, "goal");
  for (std::size_t model = 0; model < curve.models.size(); ++model) draw_model_curves(chart, result, model);
  chart.add_legend_entry("dashed." + (curve.models.size() == 1 ? get_series_color(1) : "plain"), "training");
  chart.add_legend_entry("goal", "goal: " + make_score_format(result)(curve.goal));
  return render_section(
      "Learning curve", "",
      chart.render_figure("Score against the number of training rows",
                          has_spread(curve)
                              ? "Shading spans one standard deviation over the splits on each side."
                              : "Shading spans one standard error on each side."));
}

}  // namespace foldwise::html
