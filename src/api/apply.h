// Saving a selected model, predicting new rows with it, and testing it against its cross-validation estimate.
#pragma once

#include "api/study_result.h"
#include "serialization/model_file.h"

namespace foldwise {

// Requires StudyResult::fitted_model. `table` is the table that `result` was computed from. The model has
// prediction intervals if they need no further fit: see calibrate_intervals.
[[nodiscard]] SavedModel make_saved_model(const StudyResult& result, const Table& table);

// Throws InputError if `result` has a serious data leakage finding: a saved model would not carry the
// warning.
void require_no_leak(const StudyResult& result);

// FittedModel::table_format, or for a model of format 1 what its schema implies.
[[nodiscard]] std::shared_ptr<const TableFormat> get_table_format(const SavedModel& saved_model);

// `reading`, with unset format options taken from the training table. A few new rows often cannot show
// whether 03/04 is in March.
[[nodiscard]] ReadOptions apply_training_format(const SavedModel& saved_model, ReadOptions read_options);

// For every row of a table.
struct TablePredictions {
  // Laid out as Model::predict does.
  std::vector<double> values;
  // With Options::interval_level, one of these two is set. See ConformalPredictor.
  std::vector<Interval> intervals;
  std::vector<std::uint8_t> set_members;
  // Conversions and extrapolations that the user should know of.
  std::vector<std::string> notes;
};

// Columns are matched by name, and others are ignored. Throws InputError for one that is absent or holds the
// wrong type of value, and for an interval level that the model does not support.
[[nodiscard]] TablePredictions predict_table(const SavedModel& saved_model, const Table& new_table,
                                             const Options& options = {}, const RunControl& control = {});

// Scores the model on the rows that have a target, and checks them for drift. The result has `problem`,
// `fitted`, `test`, findings, and the predictions in `out_of_fold`. Weights and groups come from the columns
// that gave them in training, unless `options` name others.
[[nodiscard]] StudyResult test_saved_model(const SavedModel& saved_model, const Table& table,
                                           Options options = {}, const RunControl& control = {});

}  // namespace foldwise
