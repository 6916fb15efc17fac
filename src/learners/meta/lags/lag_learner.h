// Gives any learner the target's past as features, under a time plan. See lag_encoder.h.
#pragma once

#include <memory>

#include "learners/learner.h"
#include "learners/meta/lags/lag_layout.h"

namespace foldwise {

// A layout, and the features computed from it, which the learners of a run share.
class SharedLags;

// Without `allows_anchor`, the inner learners receive the target unchanged.
[[nodiscard]] std::shared_ptr<SharedLags> make_shared_lags(LagLayout layout, bool allows_anchor = true);

// Without `lags`, it can only load models.
[[nodiscard]] std::shared_ptr<const Learner> make_lag_learner(const std::shared_ptr<const Learner>& inner,
                                                              std::shared_ptr<SharedLags> lags = nullptr);

}  // namespace foldwise
