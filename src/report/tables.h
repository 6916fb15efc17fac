// Per-row output tables: predictions and fold assignments. Rows are numbered from 1 in input order, excluding
// the header. Folds and repeats are also numbered from 1.
#pragma once

#include "api/study_result.h"
#include "foldwise/table.h"

namespace foldwise {

// "prediction", and for a model with probabilities "probability_<class>" for each class.
[[nodiscard]] std::vector<Column> make_prediction_columns(const Schema& schema,
                                                          const MetricContext& metric_context,
                                                          std::span<const double> values);

// "row", "repeat" if there are several, "fold", "actual", then the prediction columns; and the key columns.
[[nodiscard]] Table make_out_of_fold_table(const StudyResult& result);

// "row", and "fold": the split that holds the row out, or empty; then "fold_2" ... for repeats, and "test".
// If these do not determine the training rows, as with time splits, "split_1" ... hold "train" or "validate".
[[nodiscard]] Table make_split_table(const PreparedStudy& preparation, std::size_t table_row_count);

}  // namespace foldwise
