#include "report/curve_text.h"

#include <fmt/core.h>

#include <cmath>

#include "core/string_format.h"
#include "report/curve_sentences.h"
#include "report/model_ranking.h"
#include "report/terminal_plot.h"

namespace foldwise {
namespace {

TextTable make_curve_table(const StudyResult& result, const ModelCurve& model) {
  const ModelResult& model_result = result.selection.models[model.model_index];
  const bool is_tuned = model_result.candidates.size() > 1;
  const ScoreFormat format = make_score_format(result);
  const auto format_deviation = [&](double deviation) {
    return std::isnan(deviation) ? "" : "+/- " + format(deviation);
  };
  TextTable table{{Align::right, Align::right, Align::left, Align::right, Align::left, Align::left},
                  {{"rows", "training", "", "validation", "", is_tuned ? "best at this size" : ""}}};
  for (std::size_t size = 0; size < model.points.size(); ++size) {
    const CurvePoint& point = model.points[size];
    table.rows.push_back({format_with_commas(result.curve->row_counts[size]), format(point.training_score),
                          format_deviation(point.training_deviation), format(point.validation_score),
                          format_deviation(point.validation_deviation),
                          is_tuned && point.failure.empty()
                              ? format_hyperparameters(point.params, find_varying_parameters(model_result))
                              : ""});
  }
  return table;
}

// A single model uses the markers '.' and 'o'. Several use a letter each: lowercase for training, uppercase
// for validation.
PlotLine make_plot_line(const StudyResult& result, std::size_t index, bool is_training) {
  const ModelCurve& model = result.curve->models[index];
  PlotLine line{is_training ? "training" : "validation", is_training ? '.' : 'o'};
  if (result.curve->models.size() > 1) {
    constexpr std::size_t letter_count = 26;
    constexpr std::size_t max_name_width = 48;
    line = {truncate_to_width(format_curve_name(result, model), max_name_width) + " " + line.label,
            static_cast<char>((is_training ? 'a' : 'A') + index % letter_count)};
  }
  for (const CurvePoint& point : model.points)
    line.values.push_back(is_training ? point.training_score : point.validation_score);
  return line;
}

TerminalPlot make_curve_plot(const StudyResult& result) {
  const LearningCurves& curve = *result.curve;
  TerminalPlot plot{.x_label = "training rows",
                    .x = {curve.row_counts.begin(), curve.row_counts.end()},
                    .lines = {{"goal", '-', std::vector(curve.row_counts.size(), curve.goal)}}};
  for (const std::size_t rows : curve.row_counts) plot.x_ticks.push_back(format_with_commas(rows));
  for (const bool is_training : {true, false}) {
    for (std::size_t model = 0; model < curve.models.size(); ++model)
      plot.lines.push_back(make_plot_line(result, model, is_training));
  }
  return plot;
}

}  // namespace

void add_learning_curve(TextWriter& writer, const StudyResult& result) {
  writer.add_blank_line();
  writer.add_lines(render_plot(make_curve_plot(result)));
  for (const ModelCurve& model : result.curve->models) {
    writer.add_blank_line();
    writer.add_line(fmt::format(
        "{}: {}{}. Verdict: {}.", format_curve_name(result, model), result.get_primary_metric().name,
        std::isnan(model.points.back().validation_deviation) ? "" : " +/- its deviation over splits",
        get_name(model.diagnosis)));
    writer.add_table(make_curve_table(result, model));
  }
}

}  // namespace foldwise
