// The target column: its task, classes and values.
#pragma once

#include <vector>

#include "api/preparation/study_dataset.h"

namespace foldwise {

// Fills in the schema's target, task and classes from these rows, none of which lacks a target.
void describe_target(const Table& table, const Options& options, Rows rows, Schema& schema,
                     Diagnostics& diagnostics);

// The choice may depend on class frequencies, so call this after the train/test split.
void choose_positive_class(Dataset& data, const TaskOptions& task);

// As Dataset::target holds it. Throws InputError for a class that the schema does not have.
[[nodiscard]] std::vector<double> read_target(const Schema& schema, const Table& table, Rows rows);

}  // namespace foldwise
