// Detects dependence between rows: duplicates, groups and temporal autocorrelation. This is the only step
// that reads the test rows too. It affects only how rows are split.
#pragma once

#include "api/preparation/study_dataset.h"
#include "diagnostics/autocorrelation.h"
#include "diagnostics/duplicates.h"
#include "diagnostics/groups.h"

namespace foldwise {

// The columns belong to the table, and need not be features.
struct RowDependence {
  DuplicateRows duplicates;
  // The location of the first row that repeats an earlier one, as Table::format_source_location gives it.
  std::string first_duplicate_location;
  const Column* group = nullptr;
  GroupEvidence grouping;
  const Column* time = nullptr;
  ResidualAutocorrelation autocorrelation;
  // The column that identifies each series, for the detected `time` or for --time.
  const Column* series = nullptr;
};

// Groups and time are detected from residuals, so without a target only duplicates and series are detected.
[[nodiscard]] RowDependence find_dependence(const StudyDataset& full_dataset, const Table& table,
                                            const Options& options);

}  // namespace foldwise
