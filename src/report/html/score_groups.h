// Out-of-fold rows grouped by their predicted score: the input of every curve over thresholds.
#pragma once

#include <span>
#include <vector>

#include "api/study_result.h"

namespace foldwise::html {

// The weight sums of the rows that have the same predicted score.
struct ScoreGroup {
  double score = 0;
  double positive_weight = 0;
  double weight = 0;
};

// Ascending in the probability or margin of the class `label`, which is the positive one.
[[nodiscard]] std::vector<ScoreGroup> group_by_class_score(const StudyResult& result, std::size_t label);
// Ascending in the probability of the predicted class. A correct prediction is positive.
[[nodiscard]] std::vector<ScoreGroup> group_by_confidence(const StudyResult& result);

[[nodiscard]] ScoreGroup sum_score_groups(std::span<const ScoreGroup> groups);

}  // namespace foldwise::html
