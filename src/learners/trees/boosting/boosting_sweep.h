// Scores every round count of a configuration from one fit per split, and continues that fit when a later
// request asks for more rounds.
//
// Between requests the sweep retains, within a memory budget, each fit's scores and each split's bins. The
// scores have priority, because bins are cheaper to rebuild than rounds. With FitContext::keeps_models it
// also retains all trees, from which it restores any scores that exceeded the budget. What is retained never
// changes a prediction.
#pragma once

#include "learners/learner.h"

namespace foldwise::trees {

// The bytes of scores and bins that a sweep on `data` retains.
[[nodiscard]] std::size_t get_boosting_cache_budget(const Dataset& data);

[[nodiscard]] std::unique_ptr<Sweep> make_boosting_sweep(const Dataset& data, const SplitPlan& plan,
                                                         const FitContext& context, std::size_t cache_budget);

}  // namespace foldwise::trees
