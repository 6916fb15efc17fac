// The estimate is a mean over the splits' models, but the user gets one model, refitted on all rows. Most
// learners give nearly the same model each time. A tree does not: one other split near its root can halve its
// recall. So the interval adds the variance of the score from one fit to the next.
#pragma once

#include "model_selection/cross_validator.h"

namespace foldwise {

// From the score of each of the first `split_count` models on its training and held-out rows together. The
// rows are then the same for all, so only the model varies. The candidate has training scores.
[[nodiscard]] double compute_refit_deviation(const Candidate& candidate, const SplitPlan& plan,
                                             std::size_t split_count);

// The same, after fitting those models again for their training scores.
[[nodiscard]] double measure_refit_deviation(const Learner& learner, const Params& params,
                                             const EvaluationContext& evaluation, std::size_t split_count);

// Needs no fit, but sees only a large deviation: what the splits' scores vary beyond the 99% quantile of
// their sampling error.
[[nodiscard]] double infer_refit_deviation(const Candidate& candidate,
                                           const ConfiguredMetric& configured_metric, const SplitPlan& plan);

}  // namespace foldwise
