// The studies: a table and options in, a result out. Each throws InputError if either is invalid.
#pragma once

#include "api/study_result.h"
#include "foldwise/options.h"
#include "foldwise/table.h"

namespace foldwise {

// Cross-validates the models, selects the best, and estimates its score on new rows.
[[nodiscard]] StudyResult run_compare(const Table& table, Options options, const RunControl& control = {});

// As `compare`, with training scores, validation curves and the refitted selected model.
[[nodiscard]] StudyResult run_tune(const Table& table, Options options, const RunControl& control = {});

// Checks the table for leakage and row dependence. The result has findings and a split plan, and no models.
[[nodiscard]] StudyResult run_check(const Table& table, Options options, const RunControl& control = {});

// Scores predictions that any other tool made, from the columns in Options::predictions.
[[nodiscard]] StudyResult score_prediction_columns(const Table& table, Options options,
                                                   const RunControl& control = {});

// The plan that `compare` would use, and the rows that it would hold out for testing.
[[nodiscard]] PreparedStudy prepare_splits(const Table& table, Options options,
                                           const RunControl& control = {});

}  // namespace foldwise
