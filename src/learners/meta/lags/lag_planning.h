// Decides whether a time plan's models get lag features, and which.
//
// It reads the times of all rows, as the plan did. It reads only the targets that no split holds out.
#pragma once

#include <optional>

#include "learners/meta/lags/lag_layout.h"
#include "split/split_plan.h"
#include "split/time_plan.h"

namespace foldwise {

// Each class has its own lag features, so a target with more classes gets none.
inline constexpr std::size_t max_lagged_classes = 12;

// Absent if the target's past does not predict it at the plan's leads. `plan` is by time. Of `options`, only
// the horizon and the gap are read.
[[nodiscard]] std::optional<LagLayout> plan_lag_features(const Dataset& data, const SplitPlan& plan,
                                                         const TimeSplitOptions& options, bool has_dates);

}  // namespace foldwise
