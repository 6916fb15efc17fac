// Selects the candidate with the best score. Ties go to the simplest.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model_selection/cross_validator.h"

namespace foldwise {

// The position of the first score that ties with the best, or is within `tolerance` of it. NaN scores are
// skipped.
[[nodiscard]] std::optional<std::size_t> find_first_near_best(const ConfiguredMetric& primary_metric,
                                                              std::span<const double> scores,
                                                              double tolerance = 0);

// Whether `candidate` is more than `z_score` paired standard errors, plus `tolerance`, behind `leader` on the
// same rows. False if the rows are too few for a reliable standard error.
[[nodiscard]] bool is_significantly_worse(const ConfiguredMetric& primary_metric, const Candidate& candidate,
                                          const Candidate& leader, double z_score, double tolerance = 0);

// The indices of the selectable candidates, simplest first.
[[nodiscard]] std::vector<std::size_t> sort_by_complexity(const LearnerInfo& learner_info,
                                                          std::span<const Candidate> candidates);

// The index of the simplest selectable candidate that ties with the best.
[[nodiscard]] std::optional<std::size_t> select_candidate(const LearnerInfo& learner_info,
                                                          const ConfiguredMetric& primary_metric,
                                                          std::span<const Candidate> candidates);

[[nodiscard]] std::optional<std::size_t> find_best_candidate(const CrossValidator& validator);

}  // namespace foldwise
