// The time and memory of boosting, estimated from the shape of the data.
#pragma once

#include "learners/learner.h"

namespace foldwise::trees {

// The seconds of one round on `row_count` training rows.
[[nodiscard]] double estimate_round_seconds(const Dataset& data, double row_count, const Params& params);

[[nodiscard]] CostEstimate estimate_boosting_cost(const Dataset& data, const SplitPlan& plan,
                                                  std::span<const Params> candidates);

}  // namespace foldwise::trees
