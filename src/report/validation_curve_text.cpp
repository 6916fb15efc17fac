#include "report/validation_curve_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/model_ranking.h"
#include "report/terminal_plot.h"

namespace foldwise {
namespace {

constexpr std::size_t max_rows = 16;

double get_training_score(const Candidate& candidate) {
  return candidate.training.empty() ? missing : candidate.training.front().mean;
}

std::string format_fit_label(const StudyResult& result, const ValidationCurve& validation_curve,
                             const ValidationCurve::Point& point) {
  const ModelSelectionResult& selection = result.selection;
  const bool is_best = point.candidate_index == selection.models[validation_curve.model_index].best_index;
  const bool is_one_se =
      CandidateId{validation_curve.model_index, point.candidate_index} == selection.one_se_id;
  if (is_best) return "best";
  if (is_one_se) return "simplest within one standard error";
  if (point.regime == FitRegime::near_best) return "";
  return point.regime == FitRegime::underfits ? "underfits" : "overfits";
}

TextTable make_validation_table(const StudyResult& result, const ValidationCurve& validation_curve) {
  const ModelResult& model = result.selection.models[validation_curve.model_index];
  const ScoreFormat format = make_score_format(result);
  const std::size_t step = divide_round_up(validation_curve.points.size(), max_rows);
  TextTable table{{Align::right, Align::right, Align::right, Align::left},
                  {{validation_curve.parameter, "training", "validation", ""}}};
  for (std::size_t i = 0; i < validation_curve.points.size(); ++i) {
    const ValidationCurve::Point& point = validation_curve.points[i];
    const bool is_selected =
        point.candidate_index == model.best_index ||
        CandidateId{validation_curve.model_index, point.candidate_index} == result.selection.one_se_id;
    if (i % step != 0 && i + 1 != validation_curve.points.size() && !is_selected) continue;
    const Candidate& candidate = model.candidates[point.candidate_index];
    table.rows.push_back({to_string(candidate.params.at(validation_curve.parameter)),
                          format(get_training_score(candidate)), format(candidate.get_score()),
                          format_fit_label(result, validation_curve, point)});
  }
  return table;
}

TerminalPlot make_validation_plot(const StudyResult& result, const ValidationCurve& validation_curve) {
  const ModelResult& model = result.selection.models[validation_curve.model_index];
  const auto has_fit = [&](FitRegime fit) {
    return std::ranges::contains(validation_curve.points, fit, &ValidationCurve::Point::regime);
  };
  TerminalPlot plot{.x_label = fmt::format("{}{}{}", has_fit(FitRegime::underfits) ? "<- underfits     " : "",
                                           validation_curve.parameter,
                                           has_fit(FitRegime::overfits) ? "     overfits ->" : ""),
                    .lines = {{"training", '.'}, {"validation", 'o'}, {"best", '@'}}};
  for (const ValidationCurve::Point& point : validation_curve.points) {
    const Candidate& candidate = model.candidates[point.candidate_index];
    plot.x.push_back(plot.x.size());
    plot.x_ticks.push_back(to_string(candidate.params.at(validation_curve.parameter)));
    plot.lines[0].values.push_back(get_training_score(candidate));
    plot.lines[1].values.push_back(candidate.get_score());
    plot.lines[2].values.push_back(point.candidate_index == model.best_index ? candidate.get_score()
                                                                             : missing);
  }
  return plot;
}

}  // namespace

void add_validation_curve(TextWriter& writer, const StudyResult& result,
                          const ValidationCurve& validation_curve) {
  const ModelResult& model = result.selection.models[validation_curve.model_index];
  std::vector<std::string> fixed = model.axes;
  std::erase(fixed, validation_curve.parameter);
  writer.add_blank_line();
  writer.add_line(
      fmt::format("{}: {} against {}, from the simplest model to the most complex.",
                  format_candidate_name(model.get_learner_info(), model.get_best_candidate().params, fixed),
                  result.get_primary_metric().name, validation_curve.parameter));
  writer.add_table(make_validation_table(result, validation_curve));
  writer.add_blank_line();
  writer.add_lines(render_plot(make_validation_plot(result, validation_curve)));
}

}  // namespace foldwise
