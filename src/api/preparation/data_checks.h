// The data checks that do not affect the split plan. They run after the train/test split.
#pragma once

#include "api/preparation/preparation.h"

namespace foldwise {

// Leaks, oversampling, changes over time, outliers, imbalance and rare classes.
[[nodiscard]] std::vector<Finding> run_data_checks(const CrossValidationProblem& problem, const Table& table);

// For a table without usable features: the identifier messages in `findings`, and a suggested fix.
[[nodiscard]] std::string format_no_features_hint(std::span<const Finding> findings, const Table& table);

// Checks `test` for drift from `training` and for duplicates of its rows. Runs after model selection.
[[nodiscard]] std::vector<Finding> check_test_rows(const StudyDataset& training, const StudyDataset& test);

}  // namespace foldwise
