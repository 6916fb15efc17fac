// Builds a SplitPlan from SplitOptions.
#pragma once

#include <optional>
#include <string>

#include "api/preparation/study_dataset.h"

namespace foldwise {

// The description of a split plan in reports.
struct PlanSummary {
  PlanKind kind = PlanKind::kfold;
  std::size_t split_count = 0;
  // The column of groups, times or folds, if any.
  std::string column;
  // "10 stratified folds, repeated 3 times".
  std::string description;
  // Why this plan, in a sentence.
  std::string reason;
  // The forecast horizon of a time plan: "13 weeks".
  std::string horizon;
  // Whether the checks chose it. `reason` then gives their evidence, and the flag that overrides it.
  bool is_automatic = false;
  // For an automatic plan: the selected model's score on shuffled folds.
  std::optional<double> shuffled_score;
};

struct PlanWithSummary {
  SplitPlan plan;
  PlanSummary summary;
};

// Throws InputError for options that contradict each other.
void validate_split_options(const SplitOptions& splits);

// The strata and groups of `dataset`, for assignment to about `fold_count` folds.
[[nodiscard]] FoldConstraints make_fold_constraints(const StudyDataset& dataset, const Options& options,
                                                    std::size_t fold_count);

// Throws InputError if `dataset` is too small for the requested splits.
[[nodiscard]] PlanWithSummary make_plan(const StudyDataset& dataset, const Options& options,
                                        Diagnostics& diagnostics);

// The resampling clusters for scoring all rows of `dataset` as one split.
[[nodiscard]] Labels get_resampling_clusters(const StudyDataset& dataset, const Options& options);

}  // namespace foldwise
