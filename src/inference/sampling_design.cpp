#include "inference/sampling_design.h"

#include <algorithm>

namespace foldwise {
namespace {

std::vector<Row> list_held_out_rows(const SplitPlan& plan, std::size_t row_count) {
  std::vector<char> is_held_out(row_count, 0);
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    for (const Row row : plan.get_held_out_rows(split)) is_held_out[row] = 1;
  }
  std::vector<Row> rows = make_indices(row_count);
  std::erase_if(rows, [&](Row row) { return is_held_out[row] == 0; });
  return rows;
}

std::vector<SamplingDesign::ClassWeight> compute_class_weights(const Dataset& data, const SplitPlan& plan) {
  const std::size_t class_count = data.schema.classes.size();
  std::vector<double> sums(class_count, 0.0);
  std::vector<double> squares(class_count, 0.0);
  std::vector<double> cluster_weights(plan.get_clusters().count, 0.0);
  std::vector<std::size_t> cluster_classes(plan.get_clusters().count, 0);
  bool are_clusters_pure = true;
  double total = 0;
  for (const Row row : list_held_out_rows(plan, data.get_row_count())) {
    const std::size_t cluster = plan.get_clusters().by_row[row];
    const std::size_t label = data.get_class(row);
    if (cluster_weights[cluster] == 0) cluster_classes[cluster] = label;
    if (cluster_classes[cluster] != label) are_clusters_pure = false;
    const double weight = data.get_weight(row);
    cluster_weights[cluster] += weight;
    sums[label] += weight;
    squares[label] += weight * weight;
    total += weight;
  }
  if (are_clusters_pure && std::ranges::max(sums) < total) {
    std::ranges::fill(squares, 0.0);
    for (std::size_t cluster = 0; cluster < cluster_weights.size(); ++cluster)
      squares[cluster_classes[cluster]] += cluster_weights[cluster] * cluster_weights[cluster];
  }

  double mean_per_label = 0;
  for (const double square : squares) mean_per_label += square / total;
  std::vector<SamplingDesign::ClassWeight> classes(class_count);
  for (std::size_t label = 0; label < class_count; ++label) {
    classes[label] = {sums[label] / total,
                      (sums[label] > 0 ? squares[label] / sums[label] : mean_per_label) / total};
  }
  return classes;
}

}  // namespace

SamplingDesign describe_sampling(const Dataset& data, const SplitPlan& plan) {
  SamplingDesign design{.overlap_factor = compute_overlap_factor(plan),
                        .is_serial = !data.inputs.times.empty()};
  if (data.is_classification()) design.classes = compute_class_weights(data, plan);
  return design;
}

double compute_overlap_factor(const SplitPlan& plan) {
  double held_out = 0;
  double training = 0;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    held_out += plan.get_held_out_rows(split).size();
    training += plan.get_training_size(split);
  }
  if (training == 0) return 1;
  return 1 + (held_out / plan.get_partitions().size()) / (training / plan.get_split_count());
}

double compute_chance_score(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums,
                            const SamplingDesign& design) {
  switch (configured_metric.metric->statistic) {
    case MetricStatistic::roc_auc:
      return 0.5;
    case MetricStatistic::average_precision:
      if (design.classes.size() == 2) return design.classes[configured_metric.context.positive_class].total;
      return 1.0 / std::ranges::count_if(design.classes, [](const auto& weight) { return weight.total > 0; });
    case MetricStatistic::misclassification: {
      // These sums do not say how often each class was predicted, so it is taken to be as often as it occurs.
      std::vector<double> sums = {1, 1};
      for (const auto& weight : design.classes) sums[1] -= weight.total * weight.total;
      return configured_metric.compute_score(sums);
    }
    case MetricStatistic::confusion: {
      const std::vector<double> observed = sum_clusters(cluster_sums);
      const ConfusionSums confusion{observed};
      std::vector<double> sums = observed;
      for (std::size_t label = 0; label < configured_metric.context.class_count; ++label)
        sums[1 + 3 * label] = confusion.get_predicted_weight(label) / confusion.get_total() *
                              confusion.get_actual_weight(label);
      return configured_metric.compute_score(sums);
    }
    default:
      return missing;
  }
}

}  // namespace foldwise
