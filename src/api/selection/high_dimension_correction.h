// The interval of a linear model that has nearly as many free terms as rows.
//
// With h free terms for each training row, the held-out squared error is about σ² / (1 - h) and the training
// error σ² (1 - h), so their ratio gives h for any penalty. Two things follow that resampling cannot see. The
// errors hold only a fraction 1 - h of the information that independent ones would, and a fraction h of their
// variance is the model's instability (see inference/interval.h), so the standard error grows by √((1 + h) /
// (1 - h)). And the refit on all rows has a smaller h than any split had, so it does better than they did,
// and the interval's optimistic bound moves to allow for that.
#pragma once

#include "api/preparation/preparation.h"
#include "api/selection/model_selection.h"

namespace foldwise {

// Widens `selection.estimate.interval` if a linear regression was selected and h may be 0.2 or more.
void apply_high_dimension_correction(const CrossValidationProblem& problem, ModelSelectionResult& selection);

}  // namespace foldwise
