// One model's candidates, scored at every size of a learning curve.
#pragma once

#include <vector>

#include "model_selection/cross_validator.h"
#include "split/subsets.h"

namespace foldwise {

// The cost model's estimate for score_on_subsets.
[[nodiscard]] double estimate_subset_seconds(const Learner& learner, std::span<const Params> candidates,
                                             const TrainingSubsets& subsets, const Dataset& data);

// See CrossValidator::evaluate_on_subsets.
[[nodiscard]] std::vector<std::vector<Candidate>> score_on_subsets(const Learner& learner,
                                                                   std::span<const Params> candidates,
                                                                   const TrainingSubsets& subsets,
                                                                   const EvaluationContext& evaluation);

// For each size, the best candidate, or a failed one if all failed. Candidates are scored `group_size` at a
// time, which bounds the memory of their accumulators.
[[nodiscard]] std::vector<Candidate> select_best_on_subsets(const Learner& learner,
                                                            std::span<const Params> candidates,
                                                            const TrainingSubsets& subsets,
                                                            const EvaluationContext& evaluation,
                                                            std::size_t group_size);

}  // namespace foldwise
