#include "api/curve/diagnosis.h"

#include <array>
#include <cmath>

namespace foldwise {
namespace {

constexpr double min_gap_ratio = 1.1;
constexpr double trend_start = 0.3;
// With enough rows any gain is significant. One below this fraction of the error does not justify more data.
constexpr double min_relative_gain = 0.01;

}  // namespace

std::string_view get_name(CurveDiagnosis diagnosis) {
  constexpr std::array names = {"good", "variance", "both", "bias"};
  return names.at(static_cast<std::size_t>(diagnosis));
}

CurveDiagnosis diagnose_curve(const ConfiguredMetric& primary_metric, const CurvePoint& last, double goal) {
  const Metric& metric = *primary_metric.metric;
  if (metric.compute_gain(last.validation_score, goal) >= -primary_metric.get_tie_tolerance(goal))
    return CurveDiagnosis::good;
  if (metric.compute_gain(last.training_score, goal) >= -primary_metric.get_tie_tolerance(goal))
    return CurveDiagnosis::variance;
  const double training_error = score_to_error(metric, last.training_score);
  const double validation_error = score_to_error(metric, last.validation_score);
  const bool has_gap = validation_error > min_gap_ratio * training_error &&
                       validation_error - training_error > 2 * last.standard_error;
  return has_gap ? CurveDiagnosis::both : CurveDiagnosis::bias;
}

bool can_interpolate(const Learner& learner, const ConfiguredMetric& primary_metric, const CurvePoint& last) {
  const Metric& metric = *primary_metric.metric;
  if (learner.can_interpolate(last.params)) return true;
  // Any other model is detected by a zero training error with a non-zero validation error.
  return metric.range != MetricRange::unknown &&
         score_to_error(metric, last.training_score) <= primary_metric.get_tie_tolerance(0) &&
         score_to_error(metric, last.validation_score) > 1e6 * primary_metric.get_tie_tolerance(0);
}

std::optional<CurveTrend> compute_trend(const ConfiguredMetric& primary_metric,
                                        std::span<const double> fractions,
                                        std::span<const Candidate> best_candidates, double overlap_factor) {
  const auto compute_distance = [&](std::size_t size) {
    return std::abs(fractions[size] / fractions.back() - trend_start);
  };
  std::optional<std::size_t> start_index;
  for (std::size_t size = 0; size + 1 < best_candidates.size(); ++size) {
    if (best_candidates[size].is_selectable() &&
        (!start_index || compute_distance(size) < compute_distance(*start_index)))
      start_index = size;
  }
  if (!start_index) return std::nullopt;
  const ScoreDifference gain =
      compare_candidates(primary_metric, best_candidates.back(), best_candidates[*start_index],
                         {.overlap_factor = overlap_factor});
  const bool is_large_enough =
      gain.score_gap >
      min_relative_gain * score_to_error(*primary_metric.metric, best_candidates[*start_index].get_score());
  const double training_gain = primary_metric.metric->compute_gain(
      best_candidates.back().training.front().mean, best_candidates[*start_index].training.front().mean);
  return CurveTrend{*start_index, gain, is_large_enough && gain.is_worse(),
                    training_gain > gain.score_gap / 2};
}

}  // namespace foldwise
