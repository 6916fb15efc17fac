#include "inference/average_precision.h"

#include <algorithm>
#include <cmath>

#include "core/sorting.h"
#include "data/dataset.h"
#include "metrics/ranking.h"

namespace foldwise {
namespace {

// The held-out rows of one repeat, split after split.
struct Repeat {
  std::vector<Row> rows;
  std::vector<double> predictions;
  std::vector<std::size_t> split_sizes;
};

std::vector<Repeat> collect_repeats(const SplitPlan& plan, const SplitPredictions& predictions) {
  std::vector<Repeat> repeats(plan.get_partitions().size());
  for (std::size_t split = 0; split < predictions.size(); ++split) {
    Repeat& repeat = repeats[plan.get_split(split).partition];
    repeat.rows.append_range(plan.get_held_out_rows(split));
    repeat.predictions.append_range(predictions[split]);
    repeat.split_sizes.push_back(plan.get_held_out_rows(split).size());
  }
  std::erase_if(repeats, [](const Repeat& repeat) { return repeat.rows.empty(); });
  return repeats;
}

// Keys in the merged order of `scores`, where higher is likelier.
std::vector<double> merge_rankings(std::span<const double> scores, std::span<const std::size_t> split_sizes) {
  const std::vector<double> all_sorted = gather_elements(scores, argsort(scores));
  const auto row_count = static_cast<double>(scores.size());
  const double mean_split_size = row_count / split_sizes.size();
  std::vector<double> keys;
  keys.reserve(scores.size());
  for (const std::size_t split_size : split_sizes) {
    const std::span<const double> split_scores = scores.subspan(keys.size(), split_size);
    const std::vector<double> sorted = gather_elements(split_scores, argsort(split_scores));
    for (const double score : split_scores) {
      // Tied rows share the last of their ranks, and stay tied with other splits' rows of that rank.
      const auto tied = std::ranges::equal_range(sorted, score);
      const double rank = std::round((sorted.end() - tied.begin()) * mean_split_size / split_size);
      const double tie_break =
          tied.size() > 1 ? 0 : std::ranges::upper_bound(all_sorted, score) - all_sorted.begin();
      keys.push_back(tie_break - rank * (row_count + 1));
    }
  }
  return keys;
}

void replace_with_merged_rankings(Repeat& repeat, const MetricContext& metric_context) {
  const std::size_t output_count = metric_context.get_output_count();
  const double sign = metric_context.class_count == 2 && metric_context.positive_class == 0 ? -1 : 1;
  std::vector<double> scores(repeat.rows.size());
  for (std::size_t output = 0; output < output_count; ++output) {
    for (std::size_t i = 0; i < scores.size(); ++i)
      scores[i] = sign * repeat.predictions[i * output_count + output];
    const std::vector<double> keys = merge_rankings(scores, repeat.split_sizes);
    for (std::size_t i = 0; i < keys.size(); ++i)
      repeat.predictions[i * output_count + output] = sign * keys[i];
  }
}

}  // namespace

bool needs_merged_ranking(const ConfiguredMetric& configured_metric, const SplitPlan& plan,
                          const SamplingDesign& design) {
  constexpr double min_labels_per_split = 1000;
  if (configured_metric.metric->statistic != MetricStatistic::average_precision) return false;
  const double splits_per_repeat = static_cast<double>(plan.get_split_count()) / plan.get_partitions().size();
  return std::ranges::any_of(design.classes, [&](const SamplingDesign::ClassWeight& weight) {
    return weight.total / weight.per_label < min_labels_per_split * splits_per_repeat;
  });
}

Estimate estimate_average_precision(const ConfiguredMetric& configured_metric, const Dataset& data,
                                    const SplitPlan& plan, const SplitPredictions& predictions,
                                    const SamplingDesign& design) {
  Matrix cluster_sums(plan.get_clusters().count, 2, 0.0);
  for (Repeat& repeat : collect_repeats(plan, predictions)) {
    replace_with_merged_rankings(repeat, configured_metric.context);
    const std::vector<double> targets = gather_elements(data.target, repeat.rows);
    const std::vector<double> weights = gather_weights(data, repeat.rows);
    const LabeledPredictions labeled_predictions{targets, weights, repeat.predictions.data()};
    const std::vector<double> pseudo = compute_pseudo_values(MetricStatistic::average_precision,
                                                             configured_metric.context, labeled_predictions);
    const double debiased =
        compute_debiased_average_precision(configured_metric.context, labeled_predictions);
    const double bias =
        std::isnan(debiased) ? 0 : compute_score_on_rows(configured_metric, labeled_predictions) - debiased;
    for (std::size_t i = 0; i < pseudo.size(); ++i) {
      const std::size_t cluster = plan.get_clusters().by_row[repeat.rows[i]];
      cluster_sums(cluster, 0) += weights[i];
      cluster_sums(cluster, 1) += weights[i] * (pseudo[i] - bias);
    }
  }
  const double score =
      clamp_to_range(*configured_metric.metric, compute_pooled_score(configured_metric, cluster_sums));
  return estimate_score(configured_metric, cluster_sums, score, design);
}

}  // namespace foldwise
