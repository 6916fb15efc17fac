// Validation curves: score against one hyperparameter, from underfitting to overfitting.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/selection/model_selection.h"

namespace foldwise {

// A candidate is `near_best` within one standard error of its model's best, and also within one paired
// standard error of the best or, if it is simpler, of the simplest that is so.
enum class FitRegime { underfits, near_best, overfits };

struct ValidationCurve {
  struct Point {
    std::size_t candidate_index = 0;
    FitRegime regime = FitRegime::near_best;
  };

  std::size_t model_index = 0;
  // The model's other parameters stay at its best candidate's values.
  std::string parameter;
  // Simplest first.
  std::vector<Point> points;
};

// One for each model that tried several values of a parameter.
[[nodiscard]] std::vector<ValidationCurve> compute_validation_curves(const ModelSelectionResult& selection,
                                                                     const ConfiguredMetric& primary_metric);

}  // namespace foldwise
