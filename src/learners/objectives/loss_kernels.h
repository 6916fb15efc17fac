// Vector kernels for the derivatives of the losses. See Objective::compute_derivatives.
#pragma once

#include "learners/objectives/objective.h"

namespace foldwise::objectives {

enum class LossKind { squared_error, pinball, poisson, gamma, log_loss };

struct LossSpec {
  LossKind kind = LossKind::squared_error;
  // Log loss: the class that the predictions are the probabilities of.
  double label = 0;
  // Pinball loss: the negated gradients of a target at or above its prediction, and of one below.
  double upper_gradient = 0;
  double lower_gradient = 0;
};

[[nodiscard]] Derivatives write_derivatives(const LossSpec& loss, std::span<const double> predictions,
                                            const Targets& targets, const DerivativeBuffers& buffers);

}  // namespace foldwise::objectives
