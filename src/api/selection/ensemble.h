// The ensemble of a study: which candidates are its members, its score, and its fitted model.
#pragma once

#include <memory>
#include <optional>

#include "api/selection/model_selection.h"

namespace foldwise {

// Appends the ensemble to `selection.models`, unless one member has all the weight.
void add_ensemble(ModelSelectionResult& selection, const EvaluationContext& evaluation);

// The selected candidate's model for `rows`: the training rows of `split`, or without one, the final fit.
// It reuses the models that the search retained. Throws FitError.
[[nodiscard]] std::shared_ptr<const Model> fit_selected_candidate(const ModelSelectionResult& selection,
                                                                  const EvaluationContext& evaluation,
                                                                  Rows rows,
                                                                  std::optional<std::size_t> split);

}  // namespace foldwise
