// The result of a study. Parts that were not requested are absent.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/command.h"
#include "api/preparation/preparation.h"
#include "api/selection/importance.h"
#include "api/selection/model_selection.h"
#include "api/selection/nested.h"
#include "api/selection/selected_model.h"
#include "api/selection/validation_curve.h"

namespace foldwise {

struct ErrorSummary;
struct FeatureEffects;
struct FeatureSelectionSummary;
struct KeyColumns;
struct LearningCurves;
struct SegmentScores;
struct ThresholdSelection;
struct TextTerms;

struct ElapsedSeconds {
  double read = 0;
  // Everything between the table being in memory and the result being ready.
  double validate = 0;
};

struct StudyResult {
  Command command = Command::compare;
  // The table's name, and how its file was read.
  std::string table;
  std::string reading;
  std::shared_ptr<CrossValidationProblem> problem;
  PlanSummary plan;

  ModelSelectionResult selection;
  std::vector<SkippedModel> skipped_models;
  std::vector<ValidationCurve> validation_curves;
  std::optional<NestedCvResult> nested;
  std::shared_ptr<const LearningCurves> curve;

  std::optional<DecisionMetrics> decision_metrics;
  std::optional<FittedModel> fitted_model;
  std::optional<OutOfFoldPredictions> out_of_fold;
  std::vector<FeatureImportance> importance;
  std::shared_ptr<const FeatureEffects> effects;
  std::shared_ptr<const FeatureSelectionSummary> feature_selection;
  std::shared_ptr<const TextTerms> text_terms;
  std::shared_ptr<const ThresholdSelection> threshold;
  std::shared_ptr<const SegmentScores> segments;
  std::shared_ptr<const ErrorSummary> error_summary;
  std::shared_ptr<const KeyColumns> key_columns;
  std::optional<TestScore> test;

  Diagnostics diagnostics;
  ElapsedSeconds seconds;

  [[nodiscard]] const Schema& get_schema() const { return problem->dataset.data.schema; }
  [[nodiscard]] const Metric& get_primary_metric() const { return *problem->scoring.metrics.front(); }
  // The rows that were cross-validated.
  [[nodiscard]] std::size_t get_row_count() const { return problem->dataset.get_row_count(); }
};

}  // namespace foldwise
