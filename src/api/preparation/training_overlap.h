// Detects rows that a saved model was trained on in the table that it is tested on.
#pragma once

#include "api/study_result.h"
#include "diagnostics/row_filter.h"

namespace foldwise {

// For a result of test_saved_model: adds a serious `duplicates` finding if its dataset has rows of
// `training_rows`.
void check_training_overlap(const RowFilter& training_rows, StudyResult& result);

// Whether the result has a `duplicates` finding.
[[nodiscard]] bool has_duplicate_rows(const StudyResult& result);

}  // namespace foldwise
