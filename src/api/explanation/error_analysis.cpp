#include "api/explanation/error_analysis.h"

#include <algorithm>

#include "api/explanation/error_summary.h"
#include "api/explanation/forecast_bias.h"
#include "api/explanation/segment_scores.h"
#include "api/explanation/weak_segments.h"
#include "api/preparation/columns.h"

namespace foldwise {
namespace {

// Those of --by, each once.
std::vector<Segmentation> make_requested_segmentations(const Table& table,
                                                       const CrossValidationProblem& problem) {
  std::vector<Segmentation> segmentations;
  for (const std::size_t index : resolve_columns(table, problem.options.segment_columns)) {
    if (!std::ranges::contains(segmentations, table.columns[index].name, &Segmentation::column))
      segmentations.push_back(segment_by_column(table.columns[index], problem.dataset.table_rows));
  }
  return segmentations;
}

// With --by, a weak segment of another column is only a finding.
void report_weak_segments(const WeakSegments& weak, const SegmentScorer& scorer, SegmentScores& scores,
                          StudyResult& result) {
  result.diagnostics.findings.push_back(describe_weak_segments(weak, scorer, result.get_schema()));
  auto column = std::ranges::find(scores.columns, weak.segmentation.column, &SegmentedColumn::column);
  if (column == scores.columns.end()) {
    if (!result.problem->options.segment_columns.empty()) return;
    column = scores.columns.insert(column, scorer.score_segments(weak.segmentation));
    column->origin = SegmentedColumn::Origin::weak;
  }
  const std::vector<std::string> weak_values = gather_elements(weak.segmentation.values, weak.labels);
  for (SegmentScore& segment : column->segments)
    segment.is_weak = segment.is_weak || std::ranges::contains(weak_values, segment.value);
}

}  // namespace

bool needs_error_analysis(const CrossValidationProblem& problem) {
  const Options& options = problem.options;
  if (!options.segment_columns.empty() || options.preset) return true;
  return options.checks &&
         (problem.dataset.has_time() || !find_discrete_features(problem.dataset.data).empty());
}

void add_error_summary(const OutOfFoldPredictions& predictions, StudyResult& result) {
  if (result.error_summary) return;
  result.error_summary = std::make_shared<ErrorSummary>(summarize_errors(*result.problem, predictions));
  if (predictions.metric_context.class_count == 2 && !result.decision_metrics)
    result.decision_metrics = summarize_decisions(result.problem->dataset.data, predictions);
}

void add_error_analysis(const Table& table, StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const Dataset& data = problem.dataset.data;
  const bool is_needed = needs_error_analysis(problem);
  if (!result.out_of_fold && !(is_needed && result.selection.selected_id)) return;
  const OutOfFoldPredictions computed =
      result.out_of_fold ? OutOfFoldPredictions() : predict_out_of_fold(problem, result.selection);
  const OutOfFoldPredictions& predictions = result.out_of_fold ? *result.out_of_fold : computed;
  add_error_summary(predictions, result);
  if (!is_needed) return;

  const SegmentScorer scorer(problem, predictions);
  SegmentScores scores;
  std::vector<Segmentation> segmentations = make_requested_segmentations(table, problem);
  for (const Segmentation& segmentation : segmentations)
    scores.columns.push_back(scorer.score_segments(segmentation));
  const std::string& series = data.schema.series.name;
  if (problem.dataset.has_time() && !series.empty() &&
      !std::ranges::contains(segmentations, series, &Segmentation::column)) {
    scores.columns.push_back(scorer.score_segments(segmentations.emplace_back(segment_by_series(data))));
    scores.columns.back().origin = SegmentedColumn::Origin::series;
  }
  if (problem.plan.get_kind() == PlanKind::time)
    scores.steps_ahead = scorer.score_segments(segment_by_steps_ahead(problem)).segments;

  if (problem.options.checks) {
    // A classifier without signal decides by noise, which differs between segments. A regression's errors
    // differ only if the target's spread does.
    if (!data.is_classification() || !result.selection.selected_id || has_signal(result.selection)) {
      for (const WeakSegments& weak : find_weak_segments(problem, predictions, segmentations))
        report_weak_segments(weak, scorer, scores, result);
    }
    if (problem.dataset.has_time() && !data.is_classification()) {
      if (std::optional<Finding> finding = check_forecast_bias(problem, predictions))
        result.diagnostics.findings.push_back(std::move(*finding));
    }
  }
  result.segments = std::make_shared<SegmentScores>(std::move(scores));
}

}  // namespace foldwise
