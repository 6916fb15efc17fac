// Chooses a split strategy for the detected row dependence, or reports the flag that selects it.
#pragma once

#include <optional>

#include "api/preparation/dependence.h"

namespace foldwise {

// An automatic change to the user's split options.
struct SplitOverride {
  Options options;
  // Sets of duplicate rows to keep in one fold, which no option can express. Otherwise empty.
  Labels groups;
  // The evidence, and the flag that overrides it. Empty if the plan is still the one that was requested.
  std::string reason;
  Diagnostics diagnostics;
};

// Absent unless the evidence is clear and no flag specifies the split strategy.
[[nodiscard]] std::optional<SplitOverride> choose_split_override(const RowDependence& dependence,
                                                                 const Table& table, const Options& options);

// A finding for each kind of dependence that the splits ignore. `dataset` must have been built with
// `options`.
[[nodiscard]] std::vector<Finding> find_unhandled_dependence(const RowDependence& dependence,
                                                             const StudyDataset& dataset,
                                                             const Options& options);

// Quotes `name` for the command line if it has special characters.
[[nodiscard]] std::string quote_argument(std::string_view name);

}  // namespace foldwise
