#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/scatter.h"
#include "report/html/sections.h"

namespace foldwise::html {
namespace {

constexpr int height = 260;

Markup render_prediction_figure(const ScatterPlot& scatter, const std::string& target) {
  const Interval shared_range{std::min(scatter.compute_x_range().low, scatter.compute_y_range().low),
                              std::max(scatter.compute_x_range().high, scatter.compute_y_range().high)};
  const Scale scale = Scale::make_linear(shared_range);
  Chart chart = scatter.make_chart({scale, "predicted", scale, target, height});
  chart.add_line(
      std::array{Point{shared_range.low, shared_range.low}, Point{shared_range.high, shared_range.high}},
      "guide");
  return chart.render_figure("Actual against predicted",
                             "A perfect model would lie on the diagonal." + scatter.format_sampling_note());
}

Markup render_residual_figure(const ScatterPlot& scatter) {
  const double max_residual = std::max(-scatter.compute_y_range().low, scatter.compute_y_range().high);
  Chart chart =
      scatter.make_chart({Scale::make_linear(scatter.compute_x_range()), "predicted",
                          Scale::make_linear({-max_residual, max_residual}), "actual − predicted", height});
  chart.add_horizontal_line(0, "guide");
  return chart.render_figure(
      "Residuals",
      "A bend is a pattern that the model misses. A funnel means that errors grow with the prediction.");
}

}  // namespace

Markup render_residuals_section(const StudyResult& result) {
  if (!result.out_of_fold || result.get_schema().task != Task::regression) return {};
  const OutOfFoldPredictions& held_out = *result.out_of_fold;
  const StudyDataset& sample = result.problem->dataset;
  // Only the first repeat is plotted, since later repeats predict the same rows.
  ScatterPlot actual(std::min(held_out.rows.size(), sample.get_row_count()), result.problem->options.seed);
  ScatterPlot residual = actual;
  for (const std::uint32_t i : actual.get_sampled_indices()) {
    const Row row = held_out.rows[i];
    const double predicted = held_out.values[i];
    const double truth = sample.data.target[row];
    const std::string tooltip =
        fmt::format("Row {}: actual {}, predicted {}", format_with_commas(sample.table_rows[row] + 1),
                    format_significant(truth, 4), format_significant(predicted, 4));
    actual.add_point({predicted, truth}, tooltip);
    residual.add_point({predicted, truth - predicted}, tooltip);
  }
  return render_section("Where it is right and wrong", "Predictions for rows that the model had not seen.",
                        render_figure_grid({render_prediction_figure(actual, result.get_schema().target),
                                            render_residual_figure(residual)}));
}

}  // namespace foldwise::html
