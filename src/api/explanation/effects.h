// Partial dependence: the selected model's mean prediction when one column has the same value in every row.
#pragma once

#include <string>
#include <vector>

#include "api/selection/importance.h"

namespace foldwise {

struct FeatureEffect {
  std::string column;
  // A numeric column has `numbers`, ascending; a categorical one has `levels`. Each occurs in the table.
  std::vector<double> numbers;
  std::vector<std::string> levels;
  // A row for each value. It has the prediction, the positive class's probability, or that of each class.
  Matrix predictions;
};

struct FeatureEffects {
  // Most important first.
  std::vector<FeatureEffect> columns;
  // If not, a class's "probability" is the fraction of the rows that are predicted to have it.
  bool has_probabilities = true;
};

// For the first few numeric and categorical columns of `importance`, on rows of the `samples` that it used.
[[nodiscard]] FeatureEffects compute_feature_effects(const CrossValidationProblem& problem,
                                                     const ModelSelectionResult& selection,
                                                     std::span<const HeldOutSample> samples,
                                                     std::span<const FeatureImportance> importance);

}  // namespace foldwise
