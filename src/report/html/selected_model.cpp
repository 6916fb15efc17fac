#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/effects.h"
#include "report/html/scatter.h"
#include "report/html/sections.h"
#include "report/model_ranking.h"
#include "report/model_text.h"

namespace foldwise::html {
namespace {

constexpr std::size_t curve_point_count = 200;

bool can_plot_fitted_curve(const FittedModel& fitted) {
  const Schema& schema = fitted.schema;
  const MetricContext& metric_context = fitted.configured_metric.context;
  return schema.numeric_features.size() == 1 && schema.categorical_features.empty() &&
         schema.sparse_features.empty() && metric_context.class_count <= 2 &&
         metric_context.has_probabilities && !fitted.learner->get_info().needs_time &&
         !fitted.model->get_input_requirements().forecast_range;
}

// The prediction, or the positive class's probability.
std::vector<Point> compute_fitted_curve(const FittedModel& fitted, Interval extent) {
  Matrix values(curve_point_count, 1);
  for (std::size_t i = 0; i < curve_point_count; ++i)
    values(i, 0) = std::lerp(extent.low, extent.high, i / (curve_point_count - 1.0));
  const Inputs inputs = Inputs::from_matrices(std::move(values), {curve_point_count, 0});
  const std::vector<double> predictions =
      predict_rows(*fitted.model, inputs, make_indices(curve_point_count), 1);
  const MetricContext& metric_context = fitted.configured_metric.context;
  std::vector<Point> curve(curve_point_count);
  for (std::size_t i = 0; i < curve_point_count; ++i) {
    curve[i] = {inputs.numeric_values(i, 0),
                metric_context.class_count == 2
                    ? metric_context.get_probability(&predictions[i], metric_context.positive_class)
                    : predictions[i]};
  }
  return curve;
}

Markup render_fit_figure(const StudyResult& result) {
  if (!result.fitted_model || !can_plot_fitted_curve(*result.fitted_model)) return {};
  const StudyDataset& sample = result.problem->dataset;
  const Dataset& data = sample.data;
  const Schema& schema = data.schema;
  ScatterPlot scatter(data.get_row_count(), result.problem->options.seed);
  for (const Row row : scatter.get_sampled_indices()) {
    const bool is_positive = data.is_classification() && data.get_class(row) == schema.positive_class;
    const Point point{data.inputs.numeric_values(row, 0),
                      data.is_classification() ? (is_positive ? 1 : 0) : data.target[row]};
    scatter.add_point(point, fmt::format("Row {}: {:g}, {:g}", format_with_commas(sample.table_rows[row] + 1),
                                         point.x, point.y));
  }
  const std::string y_title = data.is_classification()
                                  ? "probability of " + quote_text(schema.classes[schema.positive_class])
                                  : schema.target;
  const Interval y_extent = data.is_classification() ? Interval{0, 1} : scatter.compute_y_range();
  Chart chart =
      scatter.make_chart({Scale::make_linear(scatter.compute_x_range()), schema.numeric_features[0].name,
                          Scale::make_linear(y_extent), y_title, 300});
  chart.add_line(compute_fitted_curve(*result.fitted_model, scatter.compute_x_range()),
                 "fit." + get_series_color(1));
  return chart.render_figure("The fitted curve", "Each dot is a row." + scatter.format_sampling_note());
}

Markup render_importance_figure(const StudyResult& result) {
  if (result.get_schema().get_total_feature_count() < 2) return {};
  std::vector<Bar> bars;
  for (const auto& [column, loss] : get_top_importances(result))
    bars.push_back({column, loss, make_score_format(result)(loss)});
  return render_bar_chart("The columns that matter",
                          fmt::format("Importance is how much worse {} gets when the column is shuffled "
                                      "among held-out rows. Columns that "
                                      "are strongly correlated all get low importance.",
                                      result.get_primary_metric().name),
                          bars);
}

Markup render_model_description(const StudyResult& result) {
  if (!result.fitted_model) return {};
  TextWriter writer;
  add_model_description(writer, format_model_name(result.fitted_model->learner->get_info()) + ":",
                        *result.fitted_model);
  if (writer.get_text().empty()) return {};
  Markup lines;
  for (const std::string& line : split_string(writer.get_text(), '\n'))
    lines += make_element("span", truncate_to_width(line, 400));
  return make_element("details", {make_element("summary", "The fitted model"), make_element("pre", lines)});
}

}  // namespace

Markup render_model_section(const StudyResult& result) {
  // The fitted curve of a single feature is its effect.
  const Markup fit = render_fit_figure(result);
  return render_section(
      "What the model learned", "",
      {fit, render_importance_figure(result), fit.empty() ? render_effect_figures(result) : Markup(),
       render_model_description(result)});
}

}  // namespace foldwise::html
