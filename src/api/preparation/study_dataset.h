// The rows of a table that a study uses, and their groups and folds.
#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "diagnostics/finding.h"
#include "foldwise/options.h"
#include "foldwise/table.h"
#include "split/folds.h"

namespace foldwise {

struct StudyDataset {
  Dataset data;
  // Each row's index in its table.
  std::vector<Row> table_rows;
  // Rows that must stay on one side of every split. No labels if there are none, or under a time plan.
  Labels groups;
  // From --fold-column, in the sorted order of their labels. No labels otherwise.
  Labels folds;
  // Whether Inputs::times are dates.
  bool has_dates = false;
  // The table's, for numbering output rows as its records: see get_record_index.
  std::vector<Row> empty_records;

  [[nodiscard]] std::size_t get_row_count() const { return data.get_row_count(); }
  [[nodiscard]] bool has_time() const { return !data.inputs.times.empty(); }
  [[nodiscard]] StudyDataset select_rows(Rows selected_rows) const;
};

// A study's findings and notes.
struct Diagnostics {
  std::vector<Finding> findings;
  // Sentences that describe the preprocessing and defaults applied.
  std::vector<std::string> notes;
};

void append_diagnostics(Diagnostics& diagnostics, Diagnostics other);

// Precomputed predictions are scored without features.
enum class FeatureMode { chosen, none };

// Chooses the rows, the features and the task. Throws InputError.
[[nodiscard]] StudyDataset make_study_dataset(const Table& table, const Options& options,
                                              Diagnostics& diagnostics,
                                              FeatureMode features = FeatureMode::chosen);

// The rows of `table` that have a target, encoded with `schema`, for scoring a fitted model. `table` must
// have passed through conform_table. `options` name the weight and group columns; if `table` lacks one, a
// note is added.
[[nodiscard]] StudyDataset make_scoring_dataset(const Schema& schema, const Table& table,
                                                const Options& options, Diagnostics& diagnostics);

// Throws InputError unless the largest weight of `rows` lies between 1e-100 and 1e100. Split gains, gradient
// norms and merged moments all square sums of weights, and beyond that range the squares overflow or
// underflow.
void require_weight_scale(const Table& table, const Column& weights, Rows rows);

}  // namespace foldwise
