// The decision threshold that reaches a ThresholdGoal, chosen from the selected model's held-out predictions.
//
// A threshold that is tuned on some rows flatters the rates on those rows. So the reported rates are
// cross-fitted: each fold's rows are decided by a threshold that was chosen without them.
#pragma once

#include <optional>
#include <vector>

#include "api/study_result.h"
#include "learners/meta/sigmoid.h"

namespace foldwise {

struct DecisionRule {
  double threshold = 0.5;
  // Of the selected model's refit. See recalibrate_probabilities.
  std::optional<Sigmoid> calibration;
  // With a calibration: the held-out probabilities, split after split. Each fold's are calibrated without it.
  std::vector<double> cross_fitted_probabilities;
};

struct ThresholdSelection {
  ThresholdGoal goal;
  // On the positive class's probability, after any calibration.
  double threshold = 0.5;
  // Cross-fitted, with 95% confidence intervals.
  Estimate recall;
  Estimate precision;
  Estimate f1;
  // Whether the probabilities are recalibrated by Platt scaling.
  bool is_calibrated = false;
  // The held-out log loss without and with that calibration. NaN unless `is_calibrated`.
  double uncalibrated_log_loss = missing;
  double calibrated_log_loss = missing;
  // Whether the selected model's estimate was computed again, with the threshold or the calibration.
  bool has_updated_estimate = false;
};

// With a goal, models are compared as under --threshold 0.5. Throws InputError if `task` has costs or a
// threshold too.
void resolve_threshold_goal(TaskOptions& task);

// If the options have a goal, sets `threshold`, `decision_metrics` and the selection's `decision_rule`, and
// updates an estimate that depends on them. Throws InputError if no threshold reaches the goal.
void select_threshold(StudyResult& result);

// A sentence with the recall and precision of a binary classifier on the holdout test set.
[[nodiscard]] std::string describe_test_rates(const FittedModel& fitted_model,
                                              const StudyDataset& test_dataset, const Options& options);

}  // namespace foldwise
