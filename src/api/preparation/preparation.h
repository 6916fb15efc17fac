// The first steps of every study, ordered to prevent leakage from the test set: choose rows and features,
// split off the test set, then build the split plan on the training rows.
#pragma once

#include <memory>
#include <optional>

#include "api/preparation/holdout_test_set.h"
#include "api/preparation/planning.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

// What a caller attaches to a running study. Either may be null. A finished result refers to neither.
struct RunControl {
  Progress* progress = nullptr;
  // Completed batches are stored there and reused.
  CheckpointStore* checkpoint_store = nullptr;
};

// The inputs of training and model selection. Contains no test row.
struct CrossValidationProblem {
  // The user's options, after any SplitOverride.
  Options options;
  StudyDataset dataset;
  SplitPlan plan;
  Scoring scoring;
  RunControl control;

  [[nodiscard]] FitContext get_context() const { return {options.seed, options.scaling, control.progress}; }
  [[nodiscard]] EvaluationContext get_evaluation_context() const {
    return {dataset.data, plan, scoring, get_context(), control.checkpoint_store};
  }
};

struct PreparedStudy {
  std::shared_ptr<CrossValidationProblem> problem;
  PlanSummary plan;
  std::optional<HoldoutTestSet> test;
  Diagnostics diagnostics;
};

// Throws InputError.
[[nodiscard]] PreparedStudy prepare_study(const Table& table, Options options,
                                          const RunControl& control = {});

}  // namespace foldwise
