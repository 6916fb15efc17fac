// Records the training table's column formats, and converts later tables to them.
#pragma once

#include <string>
#include <vector>

#include "api/preparation/study_dataset.h"
#include "io/conform.h"

namespace foldwise {

// Whether every requested model supports classification, and at least one does not support regression.
[[nodiscard]] bool requests_classifier(const Options& options);

// The format of the columns of `table` that `dataset` was built from, with the target, weights and groups.
[[nodiscard]] TableFormat describe_training_format(const Table& table, const StudyDataset& dataset,
                                                   const Options& options);

// The format of every column, for reading a test table before the study has chosen its features.
[[nodiscard]] TableFormat describe_table_format(const Table& table);

// conform_table for every column of `format`.
[[nodiscard]] Table conform_for_scoring(const Table& table, const TableFormat& format,
                                        UnseenColumns unseen_columns, Diagnostics& diagnostics);

}  // namespace foldwise
