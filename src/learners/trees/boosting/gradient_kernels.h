// Vector kernels that convert a loss's derivatives to fixed point.
#pragma once

#include <span>

#include "learners/objectives/objective.h"
#include "learners/trees/boosting/packed_gradient.h"

namespace foldwise::trees {

// The smallest power of two, step, such that step * 2^bits > `sum`. Throws FitError if `sum` is not finite.
[[nodiscard]] double compute_quantization_step(double sum, int bits);

// The quantization of `row_count` derivatives with these `sums`. Throws FitError if a sum is not finite.
[[nodiscard]] GradientQuantization choose_quantization(const objectives::DerivativeSums& sums,
                                                       std::size_t row_count);

// Writes each row's quantized hessian and negative gradient, and returns their total. The results are
// unspecified if the steps of `quantization` are too small for `derivatives`.
PackedGradient pack_gradients(const objectives::Derivatives& derivatives,
                              const GradientQuantization& quantization, std::span<PackedGradient> gradients);

}  // namespace foldwise::trees
