#include "inference/pseudo_observation.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "inference/distributions.h"

namespace foldwise {
namespace {

using Sums = std::vector<double>;

// Among more than two classes, one that has a single label or none is no part of most splits' scores.
bool is_singleton_class(const SamplingDesign& design, std::size_t label) {
  return design.classes.size() > 2 && design.classes[label].total < 1.5 * design.classes[label].per_label;
}

// Tries each class as a true positive, and as either side of a confusion with the most frequent other class.
Sums make_confusion_observation(const ConfiguredMetric& configured_metric, const Sums& total,
                                const SamplingDesign& design, bool is_worse_end) {
  std::vector<std::size_t> labels = make_indices<std::size_t>(design.classes.size());
  std::ranges::stable_sort(labels, std::greater(), [&](std::size_t i) { return design.classes[i].total; });
  Sums chosen(total.size(), 0.0);
  double chosen_score = configured_metric.compute_score(total);
  const auto try_outcome = [&](std::size_t truth, std::size_t predicted) {
    const double weight = total[0] * design.classes[truth].per_label;
    Sums sums(total.size(), 0.0);
    sums[0] = weight;
    add_to_confusion(sums, truth, predicted, weight);
    Sums augmented = total;
    std::ranges::transform(augmented, sums, augmented.begin(), std::plus());
    const double score = configured_metric.compute_score(augmented);
    const double gain = configured_metric.metric->compute_gain(score, chosen_score);
    if (is_worse_end ? gain < 0 : gain > 0) {
      chosen = std::move(sums);
      chosen_score = score;
    }
  };
  for (const std::size_t label : labels) {
    const std::size_t other = labels[label == labels[0] ? 1 : 0];
    if (is_singleton_class(design, label)) continue;
    try_outcome(label, label);
    try_outcome(label, other);
    try_outcome(other, label);
  }
  return chosen;
}

// For sums of pseudo-values, whose mean is a score between 0 and 1 to which each class contributes equally.
Sums make_ranking_observation(const ConfiguredMetric& configured_metric, const Sums& total,
                              const SamplingDesign& design, bool is_worse_end) {
  const Metric& metric = *configured_metric.metric;
  double leverage = 0;
  double class_count = 0;
  for (std::size_t label = 0; label < design.classes.size(); ++label) {
    const auto [weight, per_label] = design.classes[label];
    const bool is_ignored = metric.statistic == MetricStatistic::average_precision &&
                            design.classes.size() == 2 && label != configured_metric.context.positive_class;
    if (weight == 0 || is_ignored || is_singleton_class(design, label)) continue;
    leverage = std::max(leverage, per_label / (weight + per_label));
    ++class_count;
  }
  // Each class is 1 / class_count of the score, and each may lack such a row independently.
  if (design.classes.size() > 2) leverage /= std::sqrt(std::max(1.0, class_count));
  // A row at the very end of a ranking is rarer than a wrong label, so it counts half, as in a mid-p
  // interval. Not so the first of average precision, which raises the precision of every other.
  if (metric.statistic == MetricStatistic::roc_auc ||
      (metric.statistic == MetricStatistic::average_precision && is_worse_end))
    leverage /= 2;
  const double limit = is_worse_end == metric.higher_is_better ? 0 : 1;
  const double score = configured_metric.compute_score(total);
  const double weight = total[0] * design.get_label_weight();
  return {weight, weight * score + (total[0] + weight) * leverage * (limit - score)};
}

// An average cluster with an extra loss. A sample that lacks the rare large losses has both a low mean and a
// low variance, and only the shape of its tail shows that they exist. The extra loss is a fraction of the one
// that this shape gives for a sample `return_period` times as large. That is about the sample's own maximum
// under normal errors, and several times it under a heavy tail.
Sums make_tail_observation(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums, Sums sums,
                           const SamplingDesign& design) {
  constexpr double return_period = 100;
  constexpr double fraction = 0.45;
  // A custom metric's sums hold its score; all others hold a loss.
  const double sign =
      configured_metric.metric->custom_metric != nullptr && configured_metric.metric->higher_is_better ? -1
                                                                                                       : 1;
  const double total_weight = sums[0];
  const double mean = sums[1] / total_weight;
  std::vector<double> excesses;
  bool has_zero_loss_cluster = false;
  for (std::size_t cluster = 0; cluster < cluster_sums.get_row_count(); ++cluster) {
    if (cluster_sums(cluster, 0) <= 0) continue;
    excesses.push_back(sign * (cluster_sums(cluster, 1) - mean * cluster_sums(cluster, 0)));
    if (cluster_sums(cluster, 1) < score_tie_tolerance * cluster_sums(cluster, 0))
      has_zero_loss_cluster = true;
  }
  for (double& sum : sums) sum /= static_cast<double>(excesses.size());
  double excess = std::max(0.0, fraction * compute_return_level(excesses, return_period));
  if (configured_metric.context.class_count > 0 && configured_metric.metric->custom_metric == nullptr) {
    const double label_weight = design.get_label_weight();
    const auto compute_excess = [&](double loss) { return total_weight * label_weight * (loss - mean); };
    // A calibrated model's loss has no heavy tail: on one label in n, it is about log(n). And probabilities
    // that were never wrong have no tail at all, although the next label may cost a loss of 1.
    const bool is_log_loss = configured_metric.metric->statistic == MetricStatistic::log_loss;
    const double calibrated_excess = compute_excess(is_log_loss ? -std::log(label_weight) : 1);
    const double max_excess = std::ranges::max(excesses);
    excess = std::max(compute_excess(1), std::min(excess, std::max(max_excess, calibrated_excess)));
    // Probabilities of 0 or 1 show as no loss, or as far more than that. The next may be wrong.
    if (is_log_loss && (has_zero_loss_cluster || max_excess > 2 * calibrated_excess))
      excess = std::max(excess, compute_excess(-std::log(std::numeric_limits<double>::epsilon())));
  }
  sums[1] += sign * excess;
  return sums;
}

}  // namespace

std::vector<double> make_pseudo_observation(const ConfiguredMetric& configured_metric,
                                            ConstMatrixView cluster_sums, const SamplingDesign& design,
                                            bool is_worse_end) {
  const Metric& metric = *configured_metric.metric;
  const Sums total = sum_clusters(cluster_sums);
  if (metric.statistic == MetricStatistic::confusion)
    return make_confusion_observation(configured_metric, total, design, is_worse_end);
  if (metric.statistic == MetricStatistic::misclassification) {
    const double weight = total[0] * design.get_label_weight();
    return {weight, is_worse_end ? weight : 0};
  }
  if (metric.range == MetricRange::proportion && !design.classes.empty())
    return make_ranking_observation(configured_metric, total, design, is_worse_end);
  return is_worse_end ? make_tail_observation(configured_metric, cluster_sums, total, design)
                      : Sums(total.size(), 0.0);
}

}  // namespace foldwise
