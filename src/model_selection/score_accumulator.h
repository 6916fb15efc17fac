// One candidate's running metric sums, for each split and for each resampling cluster.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/matrix.h"
#include "core/record.h"
#include "core/reproducible_sum.h"
#include "metrics/cluster_scores.h"
#include "model_selection/jackknife_groups.h"
#include "split/split_plan.h"

namespace foldwise {

struct Scoring {
  // The first is the primary metric.
  std::vector<const Metric*> metrics;
  MetricContext metric_context;
  // Scores as scikit-learn does: each split on its own, and on all its training rows. No cluster sums are
  // kept.
  bool is_per_split = false;
  // Whether the metrics ignore the weights that the fits use.
  bool ignores_weights = false;

  [[nodiscard]] ConfiguredMetric get_primary_metric() const { return {metrics.front(), metric_context}; }
};

// The offset of each statistic's sums in a ScoreAccumulator. Metrics with the same statistic share its sums.
class AccumulatorLayout {
 public:
  struct Entry {
    MetricStatistic statistic;
    std::size_t offset;
    std::size_t width;
    // Distinguishes custom metrics. Null for a built-in one.
    const CustomMetric* custom_metric;
  };

  // Under leave-one-out, all splits are scored together as one, unless `scoring.is_per_split`.
  AccumulatorLayout(const Scoring& scoring, const SplitPlan& plan);

  // The primary metric's entry is first. A metric that does not support the model's output has none.
  [[nodiscard]] const std::vector<Entry>& get_entries() const { return entries_; }
  [[nodiscard]] const Entry* find_entry(MetricStatistic statistic,
                                        const CustomMetric* custom_metric = nullptr) const;
  [[nodiscard]] std::size_t get_split_width() const { return entries_.back().offset + entries_.back().width; }
  [[nodiscard]] std::size_t get_cluster_width() const { return entries_.front().width; }
  [[nodiscard]] std::size_t get_slot_count() const { return slot_count_; }
  [[nodiscard]] std::size_t get_slot_index(std::size_t split) const { return slot_count_ == 1 ? 0 : split; }
  [[nodiscard]] std::size_t get_cluster_count() const { return cluster_count_; }
  // If the primary metric is a custom metric, these groups replace the resampling clusters.
  [[nodiscard]] const JackknifeGroups& get_jackknife_groups() const { return jackknife_groups_; }

 private:
  std::vector<Entry> entries_;
  std::size_t slot_count_;
  std::size_t cluster_count_;
  JackknifeGroups jackknife_groups_;
};

struct MetricScore {
  // Over the splits that define the metric.
  double mean = missing;
  // NaN for a split that was not run or does not define the metric.
  std::vector<double> by_split;
};

struct ScoreAccumulator {
  // Row-major: slot count × AccumulatorLayout::get_split_width().
  std::vector<ReproducibleSum> by_split;
  // Row-major: cluster count × AccumulatorLayout::get_cluster_width(), for the primary metric. Empty for
  // training rows.
  std::vector<ReproducibleSum> by_cluster;
  // Empty unless the candidate failed.
  std::string failure;

  [[nodiscard]] static ScoreAccumulator make_for_held_out_rows(const AccumulatorLayout& layout);
  [[nodiscard]] static ScoreAccumulator make_for_training_rows(const AccumulatorLayout& layout);

  // Keeps the lexicographically smallest `cause`, so that the result does not depend on call order.
  void record_failure(std::string_view cause);

  // One for each of the scoring's metrics.
  [[nodiscard]] std::vector<MetricScore> compute_scores(const AccumulatorLayout& layout,
                                                        const Scoring& scoring) const;
  // The sums of `statistic` over all splits. Empty if the layout does not have it.
  [[nodiscard]] std::vector<double> compute_total(const AccumulatorLayout& layout,
                                                  MetricStatistic statistic) const;
  [[nodiscard]] Matrix get_cluster_sums(const AccumulatorLayout& layout) const;
};

// Lossless, sparse serialization of score accumulators.
[[nodiscard]] Record serialize_accumulators(std::span<ScoreAccumulator* const> accumulators);

// Adds `record` to `accumulators`, whose shapes must match. Throws InputError for a record that is damaged.
void add_serialized_accumulators(const Record& record, std::span<ScoreAccumulator* const> accumulators);

}  // namespace foldwise
