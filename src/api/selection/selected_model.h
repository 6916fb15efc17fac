// Refit, out-of-fold predictions and decision metrics of the selected model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/preparation/preparation.h"
#include "api/selection/model_selection.h"

namespace foldwise {

// For binary classification: the selected model's threshold and its rates on held-out rows.
struct DecisionMetrics {
  // Absent for a model that decides by a margin.
  std::optional<double> threshold;
  double sensitivity = missing;
  double specificity = missing;
  double precision = missing;
};

// The selected model's prediction for each row that each split held out, by repeat and then by row.
struct OutOfFoldPredictions {
  // Indices into CrossValidationProblem::dataset.
  std::vector<Row> rows;
  std::vector<std::uint32_t> splits;
  // Laid out as Model::predict does, and read with `metric_context`.
  std::vector<double> values;
  MetricContext metric_context;
};

[[nodiscard]] DecisionMetrics compute_decision_metrics(const CrossValidationProblem& problem,
                                                       const ModelSelectionResult& selection);

// All rows of `problem`; with --window, those of the latest window, as in cross-validation.
[[nodiscard]] std::vector<Row> get_refit_rows(const CrossValidationProblem& problem);

// Throws InputError if the selected model cannot be fitted on those rows.
[[nodiscard]] FittedModel refit_selected_model(const CrossValidationProblem& problem,
                                               const ModelSelectionResult& selection);
// The same, but it throws FitError.
[[nodiscard]] FittedModel fit_selected_model(const CrossValidationProblem& problem,
                                             const ModelSelectionResult& selection);

[[nodiscard]] OutOfFoldPredictions predict_out_of_fold(const CrossValidationProblem& problem,
                                                       const ModelSelectionResult& selection);

// Detects extrapolation risk, which cross-validation cannot measure.
//
// A feature with a long tail will have new rows far beyond those of the table. There a polynomial's error
// grows as a power of the distance, so a few such rows can outweigh all the rest.
//
// Names the feature with the longest tail, if the selected model is a polynomial of degree 3 or more.
[[nodiscard]] std::optional<Finding> check_extrapolation(const CrossValidationProblem& problem,
                                                         const ModelSelectionResult& selection);

}  // namespace foldwise
