// The splits of a partition are solved in batches on one design, from the smallest C to the largest.
#pragma once

#include <memory>

#include "learners/learner.h"

namespace foldwise::logistic {

// `learner` refits whatever the shared solver cannot serve.
[[nodiscard]] std::unique_ptr<Sweep> make_shared_sweep(const Learner& learner, const Dataset& data,
                                                       const SplitPlan& plan, const FitContext& context);

[[nodiscard]] CostEstimate estimate_sweep_cost(const Dataset& data, const SplitPlan& plan,
                                               std::span<const Params> candidates);

}  // namespace foldwise::logistic
