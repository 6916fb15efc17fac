// The report's text sections: the summary and the findings.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "api/curve.h"
#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/sections.h"
#include "report/model_ranking.h"
#include "report/note_sentences.h"
#include "report/performance_sentences.h"
#include "report/summary_sentences.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_notes = 200;

bool is_serious(const StudyResult& result, const std::string& sentence) {
  return std::ranges::any_of(result.diagnostics.findings, [&](const Finding& finding) {
    return finding.serious && finding.message == sentence;
  });
}

Markup render_statistic(std::string_view label, std::string_view value, std::string_view detail) {
  return make_element(
      "div", {make_element("dt", label), make_element("dd.value", value), make_element("dd", detail)});
}

Markup render_score_statistic(std::string_view label, double score, const std::optional<Interval>& interval) {
  if (!interval)
    return render_statistic(label, ScoreFormat(0, std::abs(score), 3)(score), "too few rows for an interval");
  const ScoreFormat format(interval->high - interval->low, std::abs(score));
  return render_statistic(label, format(score), "95% interval " + format(*interval));
}

Markup render_curve_statistics(const StudyResult& result) {
  const LearningCurves& curve = *result.curve;
  const CurvePoint& last = curve.models[curve.selected_index].points.back();
  const ScoreFormat format = make_score_format(result);
  const std::string_view metric = result.get_primary_metric().name;
  return {render_statistic(fmt::format("Validation {}", metric), format(last.validation_score),
                           "on held-out rows"),
          render_statistic(fmt::format("Training {}", metric), format(last.training_score),
                           "on the rows it learned from"),
          render_statistic("Goal", format(curve.goal),
                           curve.goal_model.empty() ? "as given" : "the score of " + curve.goal_model)};
}

Markup render_selection_statistics(const StudyResult& result) {
  const Estimate& estimate = result.selection.estimate;
  Markup figures = render_score_statistic(fmt::format("Expected {}", result.get_primary_metric().name),
                                          estimate.value, estimate.interval);
  const std::vector<const ModelResult*> ranking = rank_models(result);
  const auto baseline = std::ranges::find_if(ranking, [](const ModelResult* model_result) {
    return model_result->best_index && model_result->get_learner_info().is_baseline;
  });
  if (baseline != ranking.end() && *baseline != &result.selection.get_selected_model()) {
    const std::string& name = (*baseline)->get_learner_info().name;
    const double score = (*baseline)->get_best_candidate().get_score();
    const double width = estimate.interval ? estimate.interval->high - estimate.interval->low : 0;
    const double spread = std::max(width, std::abs(score - estimate.value) / 100);
    figures += render_statistic("Baseline", ScoreFormat(spread, std::abs(score))(score),
                                name == "baseline" ? "ignoring the features" : name);
  }
  return figures;
}

Markup render_decision_statistics(const StudyResult& result) {
  if (!result.decision_metrics || is_about_selection(result)) return {};
  const DecisionMetrics& decisions = *result.decision_metrics;
  const ScoreFormat format(0, 0.5);
  const std::string detail =
      decisions.threshold ? fmt::format("at threshold {:.3g}", *decisions.threshold) : "";
  const std::string_view metric = result.get_primary_metric().name;
  return {
      metric == "recall" ? Markup() : render_statistic("Recall", format(decisions.sensitivity), detail),
      metric == "precision" ? Markup() : render_statistic("Precision", format(decisions.precision), detail)};
}

Markup render_key_statistics(const StudyResult& result) {
  const Markup test = result.test
                          ? render_score_statistic("On " + format_count(result.test->row_count, "test row"),
                                                   result.test->score, result.test->interval)
                          : Markup();
  if (result.command == Command::test) {
    const Estimate& cv_estimate = result.fitted_model->cv_estimate;
    if (std::isnan(cv_estimate.value)) return make_element("dl.key-figures", test);
    return make_element(
        "dl.key-figures",
        {test, render_score_statistic(fmt::format("Expected {}", result.get_primary_metric().name),
                                      cv_estimate.value, cv_estimate.interval)});
  }
  if (!result.selection.selected_id) return {};
  const Markup rows =
      render_statistic("Rows", format_with_commas(result.get_row_count()),
                       result.command == Command::score
                           ? ""
                           : format_count(result.get_schema().get_total_feature_count(), "feature"));
  return make_element("dl.key-figures",
                      {result.curve ? render_curve_statistics(result) : render_selection_statistics(result),
                       render_decision_statistics(result), test, rows});
}

// The summary without what the headline or the section on models says.
std::vector<std::string> select_header_sentences(const StudyResult& result, bool has_performance_headline) {
  std::vector<std::string> omitted =
      is_about_selection(result) ? std::vector<std::string>() : describe_selection_details(result);
  if (has_performance_headline) omitted.push_back(describe_performance(result));
  std::vector<std::string> sentences = make_summary_sentences(result);
  std::erase_if(sentences,
                [&](const std::string& sentence) { return std::ranges::contains(omitted, sentence); });
  return sentences;
}

}  // namespace

std::string format_report_subject(const StudyResult& result) {
  return fmt::format("{} in {}", quote_text(result.get_schema().target),
                     split_string(result.table, '/').back());
}

Markup render_summary_section(const StudyResult& result) {
  // The performance of a model that is not recommended would mislead as a headline.
  const bool is_usable =
      result.command == Command::test || (result.selection.selected_id && is_recommended(result));
  const PerformanceHeadline performance =
      is_usable && !is_about_selection(result) ? make_performance_headline(result) : PerformanceHeadline();
  Markup warnings;
  Markup headline;
  Markup rest;
  Markup cautions;
  if (!performance.title.empty()) {
    headline = make_element("h1", performance.title);
    rest = make_element("p.lead", performance.detail);
  }
  for (const std::string& sentence : select_header_sentences(result, !headline.empty())) {
    const auto finding = std::ranges::find(result.diagnostics.findings, sentence, &Finding::message);
    if (is_serious(result, sentence)) {
      (headline.empty() ? warnings : rest) += make_element("p.warning", render_text_with_flags(sentence));
    } else if (finding != result.diagnostics.findings.end() && is_performance_finding(*finding)) {
      cautions += make_element("li", sentence);
    } else if (headline.empty()) {
      // "Use ridge. Expect ..." has its first sentence as the headline. Quoted names may hold full stops.
      const std::size_t sentence_end = sentence.find(". ");
      const bool has_more = sentence_end < sentence.find('"');
      headline = make_element("h1", has_more ? sentence.substr(0, sentence_end + 1) : sentence);
      if (has_more) rest += make_element("p.lead", sentence.substr(sentence_end + 2));
    } else {
      rest += make_element(rest.empty() ? "p.lead" : "p", render_text_with_flags(sentence));
    }
  }
  const Markup subject =
      make_element("p.subject", {make_element("b", fmt::format("foldwise {}", get_name(result.command))),
                                 make_element("span", format_report_subject(result))});
  return make_element("header", {subject, warnings, headline, rest, render_key_statistics(result),
                                 cautions.empty() ? Markup() : make_element("ul.cautions", cautions)});
}

Markup render_findings_section(const StudyResult& result) {
  const std::vector<std::string> sentences = describe_diagnostics(result);
  Markup items;
  for (const std::string& sentence : std::span(sentences).first(std::min(sentences.size(), max_notes))) {
    items +=
        is_serious(result, sentence)
            ? make_element("li.warning", {make_element("b", "Serious. "), render_text_with_flags(sentence)})
            : make_element("li", render_text_with_flags(sentence));
  }
  if (sentences.size() > max_notes) items += make_element("li", "--json has the rest.");
  return render_section("Findings and notes", "",
                        items.empty() ? Markup() : make_element("ul.findings", items));
}

}  // namespace foldwise::html
