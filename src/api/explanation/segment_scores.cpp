#include "api/explanation/segment_scores.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "core/parallel.h"
#include "core/sorting.h"
#include "inference/estimate.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

// The targets, weights and times of `rows`, without features.
Dataset select_outcomes(const Dataset& data, Rows rows) {
  Dataset subset;
  subset.schema.task = data.schema.task;
  subset.schema.classes = data.schema.classes;
  subset.schema.positive_class = data.schema.positive_class;
  subset.inputs =
      Inputs::from_matrices({rows.size(), 0}, {rows.size(), 0},
                            gather_elements(data.inputs.times, data.inputs.times.empty() ? Rows() : rows));
  subset.target = gather_elements(data.target, rows);
  if (!data.weights.empty()) subset.weights = gather_elements(data.weights, rows);
  return subset;
}

Labels make_segment_clusters(const StudyDataset& dataset, Rows rows) {
  constexpr std::size_t max_cluster_count = 256;
  if (dataset.has_time()) return make_time_clusters(gather_elements(dataset.data.inputs.times, rows));
  Labels clusters{make_indices(rows.size()), rows.size()};
  if (!dataset.groups.by_row.empty()) {
    std::unordered_map<std::uint32_t, std::uint32_t> index_by_group;
    std::vector<std::uint32_t> groups = gather_elements(dataset.groups.by_row, rows);
    for (std::uint32_t& group : groups)
      group = index_by_group.try_emplace(group, index_by_group.size()).first->second;
    // The score of a single group is about that group, whose rows are then the sample.
    if (index_by_group.size() > 1) clusters = {std::move(groups), index_by_group.size()};
  }
  for (std::uint32_t& cluster : clusters.by_row) cluster %= max_cluster_count;
  clusters.count = std::min(clusters.count, max_cluster_count);
  return clusters;
}

double compute_bias(const Dataset& data, const OutOfFoldPredictions& predictions, Rows entries) {
  double error_sum = 0;
  double weight_sum = 0;
  for (const Row entry : entries) {
    const Row row = predictions.rows[entry];
    error_sum += data.get_weight(row) * (predictions.values[entry] - data.target[row]);
    weight_sum += data.get_weight(row);
  }
  return error_sum / weight_sum;
}

}  // namespace

SegmentScore SegmentScorer::score_entries(Rows entries, const Metric& metric) const {
  const MetricContext& metric_context = predictions_.metric_context;
  const std::size_t output_count = metric_context.get_output_count();
  const std::vector<Row> entry_rows = gather_elements(predictions_.rows, entries);
  std::vector<Row> rows;
  std::vector<Row> local_rows(entries.size());
  for (const Row i : argsort(entry_rows)) {
    if (rows.empty() || rows.back() != entry_rows[i]) rows.push_back(entry_rows[i]);
    local_rows[i] = rows.size() - 1;
  }

  // Each repeat is one split, which pools its folds.
  SplitPlan plan(PlanKind::given, make_segment_clusters(problem_.dataset, rows));
  SplitPredictions by_repeat;
  const auto get_repeat = [&](std::size_t i) {
    return problem_.plan.get_split(predictions_.splits[entries[i]]).partition;
  };
  std::vector<std::size_t> entry_by_row(rows.size());
  for (std::size_t i = 0; i < entries.size();) {
    Labels blocks{std::vector(rows.size(), no_block), 1};
    for (const std::size_t repeat = get_repeat(i); i < entries.size() && get_repeat(i) == repeat; ++i) {
      blocks.by_row[local_rows[i]] = 0;
      entry_by_row[local_rows[i]] = entries[i];
    }
    plan.add_folds(blocks);
    std::vector<double>& values = by_repeat.emplace_back();
    for (const Row row : plan.get_held_out_rows(by_repeat.size() - 1))
      values.append_range(
          std::span(predictions_.values).subspan(entry_by_row[row] * output_count, output_count));
  }

  const Dataset subset = select_outcomes(problem_.dataset.data, rows);
  const Candidate candidate = score_splits(by_repeat, {subset, plan, {{&metric}, metric_context}});
  SegmentScore segment{.row_count = rows.size()};
  if (candidate.failure.empty()) {
    const Estimate estimate = estimate_score({&metric, metric_context}, candidate.cluster_sums,
                                             candidate.get_score(), describe_sampling(subset, plan));
    segment.score = estimate.value;
    segment.interval = estimate.interval;
  }
  if (!subset.is_classification()) {
    segment.target_mean = compute_target_moments(subset, make_indices(rows.size())).mean;
    segment.bias = compute_bias(problem_.dataset.data, predictions_, entries);
  }
  if (metric_context.class_count == 2) {
    const ConfusionSums confusion{candidate.confusion};
    const std::size_t positive = metric_context.positive_class;
    segment.recall = confusion.get_true_positives(positive) / confusion.get_actual_weight(positive);
    segment.precision = confusion.get_true_positives(positive) / confusion.get_predicted_weight(positive);
  }
  return segment;
}

SegmentedColumn SegmentScorer::score_segments(const Segmentation& segmentation) const {
  constexpr std::size_t max_segment_count = 1000;
  const Partition entries =
      group_rows(make_indices(predictions_.rows.size()),
                 {gather_elements(segmentation.labels.by_row, predictions_.rows), segmentation.labels.count});
  const auto count_entries = [&](Row label) { return entries.get_block_rows(label).size(); };
  std::vector<Row> labels = make_indices(segmentation.labels.count);
  std::erase_if(labels, [&](Row label) { return count_entries(label) == 0; });
  SegmentedColumn column{.column = segmentation.column};
  if (labels.size() > max_segment_count) {
    column.omitted_count = labels.size() - max_segment_count;
    std::ranges::stable_sort(labels, std::greater(), count_entries);
    labels.resize(max_segment_count);
    std::ranges::sort(labels);
  }
  column.segments.resize(labels.size());
  parallel_for(labels.size(), [&](std::size_t i) {
    column.segments[i] = score_entries(entries.get_block_rows(labels[i]), *problem_.scoring.metrics.front());
    column.segments[i].value = segmentation.values[labels[i]];
  });
  return column;
}

SegmentScore SegmentScorer::score_union(const Segmentation& segmentation, std::span<const char> is_included,
                                        const Metric& metric) const {
  std::vector<Row> entries = make_indices(predictions_.rows.size());
  std::erase_if(entries, [&](Row entry) {
    return is_included[segmentation.labels.by_row[predictions_.rows[entry]]] == 0;
  });
  return entries.empty() ? SegmentScore() : score_entries(entries, metric);
}

}  // namespace foldwise
