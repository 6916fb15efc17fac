// Candidates that differ only in max_iter share one fit for each split, which later requests continue.
#pragma once

#include "learners/learner.h"

namespace foldwise::neural {

[[nodiscard]] std::unique_ptr<Sweep> make_mlp_sweep(const Dataset& data, const SplitPlan& plan,
                                                    const FitContext& context);

}  // namespace foldwise::neural
