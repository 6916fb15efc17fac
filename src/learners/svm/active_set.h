// Finishes a solve with an active-set method where SMO converges slowly.
//
// With few columns, a wide kernel or a large C, the kernel matrix of the free coefficients is nearly
// singular, and SMO takes hundreds of thousands of steps. Here a Newton step moves all free coefficients at
// once. One that reaches a bound is fixed there, and the others continue. At their optimum, the fixed
// coefficients with the largest KKT violations are released.
#pragma once

#include "learners/svm/dual_state.h"
#include "learners/svm/kernel_cache.h"

namespace foldwise::svm {

// The estimated time of `run_active_set`, in nanoseconds. Infinite if too many coefficients are free.
[[nodiscard]] double estimate_active_set_cost(std::span<const DualCoefficient> coefficients,
                                              std::size_t violator_count, std::size_t point_count);

// Optimizes `state`, usually to within `gap`. Returns the number of steps.
std::size_t run_active_set(DualState& state, KernelRowCache& kernel, double gap, const FitContext& context);

}  // namespace foldwise::svm
