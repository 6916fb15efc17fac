#include <fmt/core.h>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/interval_table.h"
#include "report/html/sections.h"
#include "report/model_ranking.h"
#include "report/summary_sentences.h"

namespace foldwise::html {
namespace {

std::string_view get_row_selector(const StudyResult& result, const ModelResult& model_result) {
  if (&model_result == &result.selection.get_selected_model()) return "tr.winner";
  return is_tied(model_result) ? "tr.tied" : "tr";
}

// The first few that vary. The tooltip has all.
Markup render_hyperparameters(const ModelResult& model_result, const Candidate& candidate) {
  std::vector<std::string> axes = find_varying_parameters(model_result);
  const bool is_truncated = axes.size() > max_inline_hyperparameters;
  if (is_truncated) axes.resize(max_inline_hyperparameters - 1);
  return make_element(
      "small", format_hyperparameters(candidate.params, axes) + (is_truncated ? ", …" : ""),
      {{"title", fmt::format("{}, of {}", format_hyperparameters(candidate.params, model_result.axes),
                             format_count(model_result.candidates.size(), "candidate"))}});
}

IntervalRow make_model_row(const StudyResult& result, const ModelResult& model_result,
                           const SamplingDesign& design) {
  const Scoring& scoring = result.problem->scoring;
  IntervalRow row{.selector = get_row_selector(result, model_result),
                  .name = format_model_name(model_result.get_learner_info()),
                  .score = missing,
                  .remark = format_comparison(result, model_result)};
  if (model_result.best_index) {
    const Candidate& candidate = get_reported_candidate(result, model_result);
    row.score = candidate.get_score();
    row.interval =
        estimate_score(scoring.get_primary_metric(), candidate.cluster_sums, row.score, design).interval;
    row.name += render_hyperparameters(model_result, candidate);
    for (std::size_t metric = 1; metric < scoring.metrics.size(); ++metric) {
      row.remark += make_element(
          "small", fmt::format("{} {}", scoring.metrics[metric]->name,
                               make_score_format(result, metric)(candidate.held_out[metric].mean)));
    }
  }
  row.score_text = make_score_format(result)(row.score);
  return row;
}

}  // namespace

Markup render_models_section(const StudyResult& result) {
  if (!result.selection.selected_id) return {};
  const SamplingDesign design = describe_sampling(result.problem->dataset.data, result.problem->plan);
  std::vector<IntervalRow> rows;
  for (const ModelResult* model_result : rank_models(result))
    rows.push_back(make_model_row(result, *model_result, design));
  Markup details;
  if (!is_about_selection(result)) {
    for (const std::string& sentence : describe_selection_details(result)) {
      // The section on the splits has that.
      if (sentence != result.plan.reason)
        details += make_element("p.detail", render_text_with_flags(sentence));
    }
  }
  const Metric& metric = result.get_primary_metric();
  return render_section(
      "Models",
      fmt::format("Each model's {} on held-out rows, with its 95% interval. Models are compared row by "
                  "row, so one can be clearly worse although its interval overlaps the winner's.",
                  metric.name),
      {render_interval_table({"table.scores.models", "Model", "Against the winner",
                              result.selection.get_selected_candidate().get_score()},
                             metric, rows),
       details});
}

}  // namespace foldwise::html
