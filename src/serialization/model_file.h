// A fitted model as a file, and back. The file holds numbers and names only: loading one runs no code from
// it. docs/saved-models.md describes the format.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/drift.h"
#include "foldwise/table.h"
#include "serialization/byte_sink.h"
#include "serialization/fitted_model.h"

namespace foldwise {

struct IntervalCalibration;

// A fitted model, with the metadata of its training data that prediction on new rows needs.
struct SavedModel {
  FittedModel fitted;
  FeatureProfile profile;
  // The user's parse options for all columns: decimal mark, date order and extra missing-value tokens.
  ReadOptions read_options;
  // Empty if training had no such column.
  std::string weight_column;
  std::string group_column;
  // Whether cv_estimate covers complete rows only.
  bool drop_incomplete = false;
  std::vector<std::string> identifier_columns;
  // Null if the model was saved without out-of-fold predictions.
  std::shared_ptr<const IntervalCalibration> interval_calibration;
};

// The optional fields that a prediction's identifiers and intervals come from. Loading needs the schema of
// `saved`, and throws InputError for a record that is damaged.
void store_output_fields(const SavedModel& saved, Record& record);
void load_output_fields(const Record& record, SavedModel& saved);

// Throws InputError for a model whose learner is not built in.
[[nodiscard]] std::string encode_model(const SavedModel& saved);
// The same bytes in chunks, so that a forest is saved with one tree's record in memory at a time.
void write_model(const SavedModel& saved, ByteSink sink);

// Throws InputError for bytes that are no model, are damaged, or are of a newer format. `name` is what
// messages call them.
[[nodiscard]] SavedModel decode_model(std::string_view contents, const std::string& name);

}  // namespace foldwise
