// Divides work into batches, to bound the work lost on interruption and the memory of many candidates.
//
// Sweeps share the most work between the candidates of one split, so splits are divided first. Batches depend
// only on the cost model: a run that resumes with another thread count requests the same batches.
#pragma once

#include <span>
#include <vector>

#include "model_selection/cross_validator.h"

namespace foldwise {

// The number of splits in each checkpointed batch. `seconds_per_split` is the cost model's estimate.
[[nodiscard]] std::size_t compute_splits_per_batch(std::size_t split_count, double seconds_per_split);

// The memory of one candidate's accumulators.
[[nodiscard]] double compute_accumulator_bytes(const AccumulatorLayout& layout, bool training_scores);

// How many candidates' accumulators may be allocated at once.
[[nodiscard]] std::size_t get_max_active_candidates(const AccumulatorLayout& layout, bool training_scores);

// The sizes of consecutive groups of `candidates`, to sweep one after another. There are several only if the
// accumulators would exceed the memory limit, or if checkpointing needs shorter batches and the groups would
// share little anyway.
[[nodiscard]] std::vector<std::size_t> compute_group_sizes(const Learner& learner,
                                                           std::span<const Params> candidates,
                                                           const AccumulatorLayout& layout,
                                                           const EvaluationContext& evaluation);

}  // namespace foldwise
