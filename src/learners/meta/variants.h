// Learners that wrap another. Each keeps the inner learner's name and parameters, and appends itself to
// LearnerInfo::variant.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "learners/learner.h"
#include "learners/sweep.h"

namespace foldwise {

// Learns the log of the target, and predicts in the target's own units.
inline constexpr std::string_view log_variant = "log";
// The same with log(1 + target), for a target that can be zero.
inline constexpr std::string_view log1p_variant = "log1p";
// Turns the margin between two classes, or the votes for more, into probabilities.
inline constexpr std::string_view calibrated_variant = "calibrated";
// Selects `n_features` columns: see subset/subset_learner.h.
inline constexpr std::string_view subset_variant = "subset";
// Adds the target's past as features: see lags/lag_learner.h.
inline constexpr std::string_view lags_variant = "lags";

// "lags" and "log" as "lags+log". `inner` may be empty.
[[nodiscard]] std::string append_variant(std::string_view inner, std::string_view outer);
// Whether `variant` is one of the wrappers of that learner.
[[nodiscard]] bool has_variant(const LearnerInfo& info, std::string_view variant);

// An empty variant is the learner itself. Throws InputError for one that does not exist or does not apply.
[[nodiscard]] std::shared_ptr<const Learner> wrap_learner(std::shared_ptr<const Learner> learner,
                                                          std::string_view variant);

// Platt scaling. Three folds within the training rows give out-of-fold margins; a sigmoid fitted to those is
// applied to the margins of the model fitted on all the training rows.
[[nodiscard]] std::shared_ptr<const Learner> make_calibrated_learner(
    const std::shared_ptr<const Learner>& inner);

// `variant` is log_variant or log1p_variant. As in scikit-learn's TransformedTargetRegressor, a prediction is
// the plain inverse of the inner one, with no correction towards the mean.
[[nodiscard]] std::shared_ptr<const Learner> make_log_target_learner(
    const std::shared_ptr<const Learner>& inner, std::string_view variant);

// Applies a function to an inner learner's predictions, for the wrapper learners.
//
// Rewrites, in place, what one candidate predicted for rows of one split.
using PredictionMap = std::function<void(std::size_t split, std::size_t candidate, std::span<double> values)>;

// Runs `request` on `inner`, and applies `map` to every prediction before it reaches the request's sinks.
// Each row has `output_count` values.
void run_mapped_sweep(Sweep& inner, const SweepRequest& request, std::size_t output_count,
                      const PredictionMap& map);

}  // namespace foldwise
