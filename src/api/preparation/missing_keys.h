// A time or group column that the checks chose may have a few missing values. The user did not name the
// column, so rejecting those rows would leave shuffled folds, which leak.
#pragma once

#include <string>

#include "api/preparation/study_dataset.h"
#include "core/function_ref.h"

namespace foldwise {

// Calls `make_dataset`, which requires the column `time` in every row; or `group`, if `time` is empty. Rows
// without a time are left out, and rows without a group form one group. A note counts them. Throws InputError
// if they are over a fifth of the rows.
[[nodiscard]] StudyDataset make_dataset_with_missing_keys(
    const Table& table, const std::string& time, const std::string& group, Diagnostics& diagnostics,
    FunctionRef<StudyDataset(const Table&)> make_dataset);

}  // namespace foldwise
