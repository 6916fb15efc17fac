// Bias/variance diagnosis and trend of a learning curve.
#pragma once

#include <optional>
#include <span>

#include "api/curve.h"

namespace foldwise {

// The distance of `score` from a perfect score. Every metric of known range for which higher is better ends
// at 1, so this is its own inverse.
[[nodiscard]] inline double score_to_error(const Metric& metric, double score) {
  return metric.higher_is_better ? 1 - score : score;
}

// `last` is the point at the largest size. There is a generalization gap if the validation error exceeds the
// training error by 10% and by two standard errors.
[[nodiscard]] CurveDiagnosis diagnose_curve(const ConfiguredMetric& primary_metric, const CurvePoint& last,
                                            double goal);

[[nodiscard]] bool can_interpolate(const Learner& learner, const ConfiguredMetric& primary_metric,
                                   const CurvePoint& last);

// `best_candidates` has one entry for each size. For `overlap_factor`, see ComparisonSettings.
[[nodiscard]] std::optional<CurveTrend> compute_trend(const ConfiguredMetric& primary_metric,
                                                      std::span<const double> fractions,
                                                      std::span<const Candidate> best_candidates,
                                                      double overlap_factor);

}  // namespace foldwise
