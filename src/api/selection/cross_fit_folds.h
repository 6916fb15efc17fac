// Folds for validating what is learned from out-of-fold predictions: a threshold, a calibration or a scale.
#pragma once

#include <vector>

#include "api/preparation/preparation.h"

namespace foldwise {

// A fold for each row of the dataset. These are the splits of the plan's first partition, unless there are
// too few or too many; then they are sets of its clusters. If rows have times, folds are in chronological
// order.
[[nodiscard]] Labels assign_cross_fit_folds(const CrossValidationProblem& problem);

// For each row of the dataset, whether what is applied to `fold` may be learned from the row's prediction. If
// rows have times, that takes a row from before the fold and its --gap. Otherwise it takes one that the
// fold's split trains on, or any row of another fold if the folds are not splits.
[[nodiscard]] std::vector<char> find_cross_fit_sources(const CrossValidationProblem& problem,
                                                       const Labels& folds, std::uint32_t fold);

}  // namespace foldwise
