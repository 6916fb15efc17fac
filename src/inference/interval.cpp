#include "inference/interval.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "inference/pseudo_observation.h"

namespace foldwise {
namespace {

constexpr std::size_t min_cluster_count = 3;

// What each cluster adds to the score, about a mean of zero.
std::vector<double> compute_influences(const ConfiguredMetric& configured_metric,
                                       ConstMatrixView cluster_sums) {
  std::vector<double> values = compute_jackknife_scores(configured_metric, cluster_sums);
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  for (double& value : values) value = mean - value;
  return values;
}

struct InfluenceMoments {
  double standard_error = 0;
  double skewness = 0;
};

InfluenceMoments compute_influence_moments(std::span<const double> influences) {
  // Powers are taken relative to the largest value, so that they neither overflow nor underflow.
  double scale = 0;
  for (const double value : influences) scale = std::max(scale, std::abs(value));
  if (scale == 0) return {};
  double squares = 0;
  double cubes = 0;
  for (const double value : influences) {
    const double ratio = value / scale;
    squares += ratio * ratio;
    cubes += ratio * ratio * ratio;
  }
  // Each cluster's weight is taken as exponential, as in the Bayesian bootstrap, and that has skewness 2.
  return {scale * std::sqrt(squares), 2 * cubes / std::pow(squares, 1.5)};
}

// The design effect of a first-order autoregression, whose coefficient is corrected for its small-sample
// bias.
double compute_serial_factor(std::span<const double> influences) {
  constexpr double max_correlation = 0.85;
  const double scale = compute_influence_moments(influences).standard_error;
  if (scale == 0) return 1;
  double observed = 0;
  for (std::size_t i = 1; i < influences.size(); ++i)
    observed += (influences[i] / scale) * (influences[i - 1] / scale);
  const double correlation =
      std::clamp(observed + (1 + 3 * observed) / influences.size(), 0.0, max_correlation);
  return (1 + correlation) / (1 - correlation);
}

// The loss of the best constant prediction, where the sums give it.
double compute_constant_score(const ConfiguredMetric& configured_metric, const SamplingDesign& design) {
  const MetricStatistic statistic = configured_metric.metric->statistic;
  if (statistic == MetricStatistic::explained_variance) return 0;
  if (statistic != MetricStatistic::log_loss && statistic != MetricStatistic::brier) return missing;
  double loss = 0;
  for (const auto& weight : design.classes) {
    if (weight.total > 0)
      loss += weight.total *
              (statistic == MetricStatistic::log_loss ? -std::log(weight.total) : 1 - weight.total);
  }
  return statistic == MetricStatistic::brier && design.classes.size() == 2 ? loss / 2 : loss;
}

// The instability of a model with clear signal. Forecasts, and classifiers with few labels for each class
// boundary, have more. The rest is as large as keeps an ordinary interval within 1.2 times the naive width.
double get_min_instability(const SamplingDesign& design, bool is_loss) {
  if (design.is_serial) return 1;
  if (design.classes.empty()) return 0;
  const double boundaries_per_100_labels = 100 * (design.classes.size() - 1) * design.get_label_weight();
  return std::min(1.0, (is_loss ? 0.08 : 0.135) * std::max(1.0, boundaries_per_100_labels));
}

// `direction` is 1 for the upper end, and -1 for the lower.
double compute_interval_end(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums,
                            const SamplingDesign& design, double direction) {
  const Metric& metric = *configured_metric.metric;
  const bool is_worse_end = metric.compute_gain(direction, 0) < 0;
  Matrix augmented(cluster_sums.get_row_count() + 1, cluster_sums.get_column_count());
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster)
    std::ranges::copy(cluster_sums.get_row(cluster), augmented.get_row(cluster).begin());
  std::ranges::copy(make_pseudo_observation(configured_metric, cluster_sums, design, is_worse_end),
                    augmented.get_row(cluster_sums.get_row_count()).begin());

  const double score = compute_pooled_score(configured_metric, augmented);
  const auto [standard_error, skewness] =
      compute_influence_moments(compute_influences(configured_metric, augmented));
  if (standard_error == 0) return score;
  const double small_sample_factor =
      compute_student_quantile(0.975, count_scored_clusters(cluster_sums) - 1.0) / compute_skewed_quantile(0);
  const double serial_factor =
      design.is_serial ? compute_serial_factor(compute_influences(configured_metric, cluster_sums)) : 1;
  const double chance = compute_chance_score(configured_metric, cluster_sums, design);
  const double min_instability = get_min_instability(design, std::isnan(chance));
  // `noise` is 1 for a model that has learned only noise, and 0 for one with clear signal. A measured refit
  // variance already includes the effect of min_instability.
  const double excess_overlap = design.overlap_factor - 1;
  const double refit_effect =
      std::max(std::pow(design.refit_deviation / standard_error, 2), min_instability * excess_overlap);
  const auto locate_end = [&](double noise) {
    const double design_effect =
        serial_factor * (1 + refit_effect + noise * (1 - min_instability) * excess_overlap);
    return score + direction * compute_skewed_quantile(direction * skewness) * small_sample_factor *
                       standard_error * std::sqrt(design_effect);
  };

  if (metric.custom_metric != nullptr) return locate_end(design.classes.empty() ? 0 : 1);
  const auto count_errors_above = [&](double value, double reference) {
    return std::fmax(0.0, metric.compute_gain(value, reference)) / standard_error;
  };
  if (std::isnan(chance)) {
    const double constant = compute_constant_score(configured_metric, design);
    const double z = count_errors_above(score, constant);
    return locate_end(std::isnan(constant) ? 0 : std::exp(-z * z / 2));
  }
  // As in Wilson's interval, the variance is that of a model whose true score is the end itself.
  const double z = count_errors_above(locate_end(1), chance);
  const double end = locate_end(1 / (1 + z * z));
  // Cross-validation of noise can score far below chance, since what a fold holds out its training rows lack.
  const bool is_below_chance =
      !is_worse_end && design.overlap_factor > 1 && metric.compute_gain(end, chance) < 0;
  return is_below_chance ? chance : end;
}

}  // namespace

std::optional<Interval> compute_confidence_interval(const ConfiguredMetric& configured_metric,
                                                    ConstMatrixView cluster_sums,
                                                    const SamplingDesign& design) {
  const Metric& metric = *configured_metric.metric;
  const double score = compute_pooled_score(configured_metric, cluster_sums);
  if (count_scored_clusters(cluster_sums) < min_cluster_count || !std::isfinite(score)) return std::nullopt;
  // Nothing else is known about a custom metric, so zero observed variance does not imply a zero-width
  // interval.
  if (metric.custom_metric != nullptr && metric.range != MetricRange::proportion &&
      !(compute_standard_error(configured_metric, cluster_sums) > score_tie_tolerance))
    return std::nullopt;

  // The ends of a root-mean-square error are the roots of the mean's ends.
  const bool is_root = metric.custom_metric == nullptr && (metric.name == "rmse" || metric.name == "rmsle");
  const ConfiguredMetric linear =
      is_root ? ConfiguredMetric{&find_metric("mse"), configured_metric.context} : configured_metric;
  SamplingDesign linear_design = design;
  if (is_root) linear_design.refit_deviation *= 2 * score;
  const auto finish_end = [&](double direction) {
    const double end =
        clamp_to_range(metric, compute_interval_end(linear, cluster_sums, linear_design, direction));
    return is_root ? configured_metric.compute_score(std::array{1.0, end}) : end;
  };
  return Interval{std::min(score, finish_end(-1)), std::max(score, finish_end(1))};
}

double clamp_to_range(const Metric& metric, double score) {
  switch (metric.range) {
    case MetricRange::proportion:
      return std::clamp(score, 0.0, 1.0);
    case MetricRange::correlation:
      return std::clamp(score, -1.0, 1.0);
    case MetricRange::positive:
      return std::max(score, 0.0);
    case MetricRange::at_most_one:
      return std::min(score, 1.0);
    default:
      return score;
  }
}

}  // namespace foldwise
