// Where the selected model errs: scores by segment, weak segments and forecast bias, all from its out-of-fold
// predictions.
#pragma once

#include "api/study_result.h"

namespace foldwise {

// Whether add_error_analysis has anything to compute: for --by, for a default run, or for the checks of a
// table with times or discrete features.
[[nodiscard]] bool needs_error_analysis(const CrossValidationProblem& problem);

// Sets StudyResult::segments and the error summary, and adds the findings. `result` was computed from
// `table`.
void add_error_analysis(const Table& table, StudyResult& result);

// Sets StudyResult::error_summary, and the decision metrics, unless the result has them.
void add_error_summary(const OutOfFoldPredictions& predictions, StudyResult& result);

}  // namespace foldwise
