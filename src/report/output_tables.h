// The tables that `predict` and `split` write, with their key columns.
#pragma once

#include "api/apply.h"

namespace foldwise {

// "row", the identifiers, the prediction columns, and the series and time. With Options::interval_level, the
// prediction columns end with "lower" and "upper", or with "prediction_set": class names as a CSV record
// whose separator is "|". Each note for the user is in `read_summary`, after a line break. Throws InputError
// as predict_table does.
[[nodiscard]] Table make_prediction_output(const SavedModel& saved_model, const Table& table,
                                           const Options& options, const RunControl& control = {});

// As make_split_table, for the `table` that `preparation` came from.
[[nodiscard]] Table make_split_output(const PreparedStudy& preparation, const Table& table);

}  // namespace foldwise
