#include "report/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"
#include "report/curve_text.h"
#include "report/effect_sentences.h"
#include "report/model_ranking.h"
#include "report/model_text.h"
#include "report/note_sentences.h"
#include "report/segment_text.h"
#include "report/summary_sentences.h"
#include "report/text_writer.h"
#include "report/validation_curve_text.h"

namespace foldwise {
namespace {

TextTable make_ranking_table(const StudyResult& result) {
  const std::vector<const Metric*>& metrics = result.problem->scoring.metrics;
  TextTable table{{Align::left, Align::right}, {{"model", "best of"}}};
  for (const Metric* metric : metrics) {
    table.alignments.push_back(Align::right);
    table.rows[0].emplace_back(metric->name);
  }
  table.alignments.push_back(Align::left);
  table.rows[0].emplace_back("against the winner");

  for (const ModelResult* model_result : rank_models(result)) {
    std::vector<std::string> row = {format_unique_model_name(result, *model_result),
                                    format_with_commas(model_result->candidates.size())};
    for (std::size_t metric = 0; metric < metrics.size(); ++metric) {
      row.push_back(make_score_format(result, metric)(
          model_result->best_index ? get_reported_candidate(result, *model_result).held_out[metric].mean
                                   : missing));
    }
    row.push_back(format_comparison(result, *model_result));
    table.rows.push_back(std::move(row));
  }
  return table;
}

void add_importance(TextWriter& writer, const StudyResult& result) {
  TextTable table{{Align::left, Align::right, Align::left}, {{"column", "importance"}}};
  const std::span<const FeatureEffect> effects =
      result.effects ? result.effects->columns : std::span<const FeatureEffect>();
  if (!effects.empty()) table.rows[0].push_back("the " + format_effect_response(result));
  for (const auto& [column, loss] : get_top_importances(result)) {
    table.rows.push_back({column, make_score_format(result)(loss)});
    if (const auto effect = std::ranges::find(effects, column, &FeatureEffect::column);
        effect != effects.end())
      table.rows.back().push_back(describe_effect(*effect, result.get_schema()));
  }
  if (table.rows.size() == 1) return;
  writer.add_blank_line();
  writer.add_line(fmt::format(
      "What matters to the winner. Importance is how much worse {} gets when a column is shuffled:",
      result.get_primary_metric().name));
  writer.add_table(table);
}

}  // namespace

std::string to_text(const StudyResult& result) {
  TextWriter writer;
  writer.add_lines(make_summary_sentences(result));
  for (const ValidationCurve& validation_curve : result.validation_curves)
    add_validation_curve(writer, result, validation_curve);
  if (result.curve) add_learning_curve(writer, result);
  writer.add_blank_line();
  if (result.selection.selected_id) writer.add_table(make_ranking_table(result));
  if (result.fitted_model && result.command == Command::tune) {
    const std::size_t row_count = get_refit_rows(*result.problem).size();
    add_model_description(writer,
                          fmt::format("The winner, refitted on {} {}:",
                                      row_count == result.get_row_count() ? "all" : "the latest",
                                      format_count(row_count, "row")),
                          *result.fitted_model);
  }
  if (result.command == Command::compare) add_importance(writer, result);
  add_segment_scores(writer, result);
  writer.add_blank_line();
  writer.add_lines(describe_method(result));
  writer.add_lines(describe_diagnostics(result));
  return writer.get_text();
}

}  // namespace foldwise
