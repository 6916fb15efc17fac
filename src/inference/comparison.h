// Tests whether another candidate is worse than the best candidate, equivalent, or too variable to decide.
//
// Both were scored on the same clusters, so the standard error is that of paired differences. The difference
// between two models is mostly training noise, so the whole overlap factor scales the variance. The best
// candidate was selected from many, so its optimism is subtracted from the interval's lower end.
//
// An interval that reaches zero does not show that the two are alike: a few outlying predictions give a model
// both a bad score and a wide interval. A tie also needs the difference and its standard error to be small.
#pragma once

#include <optional>
#include <string_view>

#include "inference/estimate.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

// The other candidate relative to the selected one. `better` occurs only with --pick one-se.
enum class ComparisonOutcome { better, tied, inconclusive, worse };

[[nodiscard]] std::string_view to_string(ComparisonOutcome outcome);

struct ScoreDifference {
  // How much better the best candidate scored, taking higher_is_better into account.
  double score_gap = 0;
  // Absent when there are too few clusters to give one.
  std::optional<Interval> interval;
  // A score_gap of at most this is rounding error.
  double tie_tolerance = score_tie_tolerance;
  ComparisonOutcome outcome = ComparisonOutcome::inconclusive;

  [[nodiscard]] bool is_worse() const { return outcome == ComparisonOutcome::worse; }
  [[nodiscard]] bool is_as_good() const {
    return outcome == ComparisonOutcome::tied || outcome == ComparisonOutcome::better;
  }
};

struct ComparisonSettings {
  // See compute_overlap_factor.
  double overlap_factor = 1;
  double optimism = 0;
  // The best candidate's own margin of error. In a tie, neither score_gap nor its standard error exceeds it.
  double equivalence_margin = 0;
};

[[nodiscard]] ScoreDifference compare_candidates(const ConfiguredMetric& configured_metric,
                                                 const Candidate& best_candidate, const Candidate& other,
                                                 const ComparisonSettings& settings);

}  // namespace foldwise
