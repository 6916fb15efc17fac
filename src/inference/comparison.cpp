#include "inference/comparison.h"

#include <array>
#include <cmath>

namespace foldwise {
namespace {

// A candidate with outliers of its own has a wide margin of error, so a regression's tie is also limited to
// this fraction of the best candidate's loss.
constexpr double max_relative_gap = 0.25;

bool is_relatively_large(const ConfiguredMetric& configured_metric, double best_score, double score_gap) {
  const MetricRange range = configured_metric.metric->range;
  if (configured_metric.context.class_count > 0 ||
      (range != MetricRange::positive && range != MetricRange::at_most_one))
    return false;
  return score_gap > max_relative_gap * (range == MetricRange::positive ? best_score : 1 - best_score);
}

}  // namespace

std::string_view to_string(ComparisonOutcome outcome) {
  constexpr std::array names = {"better", "tied", "inconclusive", "worse"};
  return names.at(static_cast<std::size_t>(outcome));
}

ScoreDifference compare_candidates(const ConfiguredMetric& configured_metric, const Candidate& best_candidate,
                                   const Candidate& other, const ComparisonSettings& settings) {
  ScoreDifference result{
      .score_gap = configured_metric.metric->compute_gain(best_candidate.get_score(), other.get_score()),
      .tie_tolerance = configured_metric.get_tie_tolerance(best_candidate.get_score())};
  const double error =
      compute_paired_standard_error(configured_metric, best_candidate.cluster_sums, other.cluster_sums);
  if (std::isfinite(error)) {
    const double half_width =
        compute_student_quantile(0.975, count_scored_clusters(best_candidate.cluster_sums) - 1.0) * error *
        std::sqrt(settings.overlap_factor);
    result.interval = {result.score_gap - settings.optimism - half_width, result.score_gap + half_width};
  }

  const bool is_close = std::fmax(result.score_gap - settings.optimism, error) <=
                            settings.equivalence_margin + result.tie_tolerance &&
                        !is_relatively_large(configured_metric, best_candidate.get_score(),
                                             result.score_gap - result.tie_tolerance);
  if (result.interval && result.interval->low > result.tie_tolerance) {
    result.outcome = ComparisonOutcome::worse;
  } else if (result.interval && result.interval->high < -result.tie_tolerance) {
    result.outcome = ComparisonOutcome::better;
  } else if (is_close) {
    result.outcome = ComparisonOutcome::tied;
  }
  return result;
}

}  // namespace foldwise
