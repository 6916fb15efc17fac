// Permutation importance: the selected model's loss of score when one column is shuffled among held-out rows.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "api/preparation/preparation.h"
#include "api/selection/model_selection.h"

namespace foldwise {

struct FeatureImportance {
  std::string column;
  // In the primary metric's units. Zero or less: the selected model does as well without the column.
  double loss = 0;
};

// The selected model as fitted on one split, and a sample of the rows that the split holds out.
struct HeldOutSample {
  std::shared_ptr<const Model> model;
  Dataset data;
};

// For a few splits. Empty for a baseline or a very wide table.
[[nodiscard]] std::vector<HeldOutSample> fit_held_out_samples(const CrossValidationProblem& problem,
                                                              const ModelSelectionResult& selection);

// Largest first.
[[nodiscard]] std::vector<FeatureImportance> compute_feature_importance(
    const CrossValidationProblem& problem, const ModelSelectionResult& selection,
    std::span<const HeldOutSample> samples);

}  // namespace foldwise
