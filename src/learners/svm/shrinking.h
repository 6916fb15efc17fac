// Optimizes a DualState whose kernel matrix fits in memory.
//
// A round selects the KKT violators (shrinking), optimizes them in a compact single-precision working set,
// and then updates every residual in double precision. Only those residuals decide when to stop, so neither
// shrinking nor rounding can end a solve early. Once the rounds have cost as much as `run_active_set` would,
// the solver switches to it.
#pragma once

#include "learners/svm/dual_state.h"
#include "learners/svm/kernel_cache.h"

namespace foldwise::svm {

struct StoppingCriteria {
  double gap;
  std::size_t max_steps;
};

// Returns the number of steps: zero if no improvement is possible in single precision.
std::size_t run_rounds(DualState& state, KernelRowCache& kernel, StoppingCriteria criteria,
                       Workspace& workspace, const FitContext& context);

}  // namespace foldwise::svm
