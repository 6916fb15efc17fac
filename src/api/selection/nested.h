// Nested cross-validation: the whole selection is repeated inside each split's training rows, and the
// selected model is scored on the split's held-out rows. That score has no selection bias.
#pragma once

#include <optional>

#include "api/preparation/preparation.h"
#include "api/selection/model_selection.h"

namespace foldwise {

struct NestedCvResult {
  // The score of each outer split's selected model, on that split's held-out rows.
  MetricScore score;
  Estimate estimate;
};

// For --nested: every split's training rows are split again, by the same rules. Throws InputError.
[[nodiscard]] NestedCvResult run_nested_cv(const CrossValidationProblem& problem,
                                           const SearchPlan& search_plan);

// The bootstrap removes most of the selection bias, and what it leaves matters only on a small table whose
// selected model is not far from the baseline. There this nests about ten splits, with few inner folds, if
// the cost model says that it is cheap. Absent elsewhere, and if the training rows cannot be split again.
[[nodiscard]] std::optional<NestedCvResult> run_nested_cv_if_needed(const CrossValidationProblem& problem,
                                                                    const SearchPlan& search_plan,
                                                                    const ModelSelectionResult& selection);

// Replaces `selection.estimate` with the nested estimate. That describes the selection procedure, and the
// former estimate the selected candidate, so the new interval spans both intervals.
void apply_nested_estimate(const NestedCvResult& nested, const CrossValidationProblem& problem,
                           ModelSelectionResult& selection);

}  // namespace foldwise
