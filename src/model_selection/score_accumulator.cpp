#include "model_selection/score_accumulator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "foldwise/error.h"

namespace foldwise {
namespace {

// A custom metric cannot be pooled over splits, and many, such as explained variance, are meaningless on one
// row. One-step forecasts are exempt, because their splits cannot be larger.
void require_rows_to_score(const Metric& metric, const SplitPlan& plan) {
  if (metric.custom_metric == nullptr || plan.get_split_count() == 1 || plan.get_kind() == PlanKind::time)
    return;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    if (plan.get_held_out_rows(split).size() > 1) return;
  }
  throw InputError(fmt::format(
      "{} scores one split at a time, and these splits have one row in each. Use fewer folds.", metric.name));
}

using Bins = std::array<std::int64_t, ReproducibleSum::bin_count>;
// A record's numbers are doubles, which hold 32 bits exactly but not 64.
using Words = std::array<std::int32_t, 2 * ReproducibleSum::bin_count>;

Record serialize_sums(std::span<const ReproducibleSum> sums) {
  std::vector<std::size_t> offsets;
  std::vector<int> top_bins;
  std::vector<std::int32_t> words;
  for (std::size_t offset = 0; offset < sums.size(); ++offset) {
    if (sums[offset].get_top_bin() == 0) continue;
    offsets.push_back(offset);
    top_bins.push_back(sums[offset].get_top_bin());
    const auto bin_words = std::bit_cast<Words>(sums[offset].get_bins());
    words.insert(words.end(), bin_words.begin(), bin_words.end());
  }
  Record record;
  record.set_numbers("places", offsets).set_numbers("tops", top_bins).set_numbers("words", words);
  return record;
}

void add_serialized_sums(const Record& record, std::span<ReproducibleSum> sums) {
  using Limits = std::numeric_limits<std::int32_t>;
  const std::vector<int> offsets = record.get_integers("places", 0, sums.size());
  const std::vector<int> top_bins = record.get_integers("tops", 0, ReproducibleSum::non_finite_bin + 1);
  const std::vector<int> words = record.get_integers("words", Limits::min(), std::size_t{Limits::max()} + 1);
  constexpr std::size_t width = std::tuple_size_v<Words>;
  Record::require_valid_field(top_bins.size() == offsets.size() && words.size() == width * offsets.size(),
                              "words");
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    Bins bins;
    std::memcpy(bins.data(), &words[i * width], sizeof bins);
    sums[offsets[i]].add({top_bins[i], bins});
  }
}

}  // namespace

AccumulatorLayout::AccumulatorLayout(const Scoring& scoring, const SplitPlan& plan)
    : slot_count_(plan.is_leave_one_out() && !scoring.is_per_split ? 1 : plan.get_split_count()),
      cluster_count_(plan.get_clusters().count) {
  const auto add_entry = [&](MetricStatistic statistic, const CustomMetric* custom_metric = nullptr) {
    if (find_entry(statistic, custom_metric) != nullptr) return;
    entries_.push_back({statistic, entries_.empty() ? 0 : get_split_width(),
                        get_statistic_width(statistic, scoring.metric_context), custom_metric});
  };
  for (const Metric* metric : scoring.metrics) {
    require_rows_to_score(*metric, plan);
    if (metric->supports_output(scoring.metric_context)) add_entry(metric->statistic, metric->custom_metric);
  }
  // Sensitivity and specificity are always reported.
  if (scoring.metric_context.class_count == 2) add_entry(MetricStatistic::confusion);
  if (scoring.metrics.front()->custom_metric != nullptr) jackknife_groups_ = JackknifeGroups(plan);
}

const AccumulatorLayout::Entry* AccumulatorLayout::find_entry(MetricStatistic statistic,
                                                              const CustomMetric* custom_metric) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.statistic == statistic && entry.custom_metric == custom_metric;
  });
  return found != entries_.end() ? &*found : nullptr;
}

ScoreAccumulator ScoreAccumulator::make_for_training_rows(const AccumulatorLayout& layout) {
  return {.by_split = std::vector<ReproducibleSum>(layout.get_slot_count() * layout.get_split_width())};
}

ScoreAccumulator ScoreAccumulator::make_for_held_out_rows(const AccumulatorLayout& layout) {
  ScoreAccumulator accumulator = make_for_training_rows(layout);
  accumulator.by_cluster.resize(layout.get_cluster_count() * layout.get_cluster_width());
  return accumulator;
}

void ScoreAccumulator::record_failure(std::string_view cause) {
  if (failure.empty() || cause < failure) failure = cause;
}

std::vector<MetricScore> ScoreAccumulator::compute_scores(const AccumulatorLayout& layout,
                                                          const Scoring& scoring) const {
  std::vector<double> sums(by_split.size());
  std::ranges::transform(by_split, sums.begin(), &ReproducibleSum::get_value);

  std::vector<MetricScore> metric_scores;
  for (const Metric* metric : scoring.metrics) {
    MetricScore& score =
        metric_scores.emplace_back(MetricScore{.by_split = std::vector(layout.get_slot_count(), missing)});
    const AccumulatorLayout::Entry* entry = layout.find_entry(metric->statistic, metric->custom_metric);
    if (entry == nullptr || !failure.empty()) continue;
    double total = 0;
    double defined_count = 0;
    for (std::size_t slot = 0; slot < layout.get_slot_count(); ++slot) {
      const auto slot_sums =
          std::span(sums).subspan(slot * layout.get_split_width() + entry->offset, entry->width);
      if (slot_sums[0] > 0)
        score.by_split[slot] = metric->compute_from_sums(slot_sums, scoring.metric_context);
      if (std::isnan(score.by_split[slot])) continue;
      total += score.by_split[slot];
      ++defined_count;
    }
    if (defined_count > 0) score.mean = total / defined_count;
  }
  return metric_scores;
}

std::vector<double> ScoreAccumulator::compute_total(const AccumulatorLayout& layout,
                                                    MetricStatistic statistic) const {
  const AccumulatorLayout::Entry* entry = layout.find_entry(statistic);
  std::vector<double> sums(entry != nullptr ? entry->width : 0, 0.0);
  for (std::size_t slot = 0; slot < layout.get_slot_count(); ++slot) {
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] += by_split[slot * layout.get_split_width() + entry->offset + i].get_value();
  }
  return sums;
}

Matrix ScoreAccumulator::get_cluster_sums(const AccumulatorLayout& layout) const {
  Matrix sums(layout.get_cluster_count(), layout.get_cluster_width());
  std::ranges::transform(by_cluster, sums.data(), &ReproducibleSum::get_value);
  if (layout.get_entries().front().custom_metric != nullptr)
    layout.get_jackknife_groups().rescale_pseudo_values(sums);
  return sums;
}

Record serialize_accumulators(std::span<ScoreAccumulator* const> accumulators) {
  std::vector<Record> stored(accumulators.size());
  for (std::size_t i = 0; i < accumulators.size(); ++i) {
    stored[i]
        .set("by_split", serialize_sums(accumulators[i]->by_split))
        .set("by_unit", serialize_sums(accumulators[i]->by_cluster))
        .set("failure", std::string_view(accumulators[i]->failure));
  }
  Record record;
  record.set("ledgers", std::move(stored));
  return record;
}

void add_serialized_accumulators(const Record& record, std::span<ScoreAccumulator* const> accumulators) {
  const std::vector<Record>& stored = record.get_children("ledgers");
  Record::require_valid_field(stored.size() == accumulators.size(), "ledgers");
  for (std::size_t i = 0; i < accumulators.size(); ++i) {
    add_serialized_sums(stored[i].get_child("by_split"), accumulators[i]->by_split);
    add_serialized_sums(stored[i].get_child("by_unit"), accumulators[i]->by_cluster);
    if (const std::string& failure = stored[i].get_text("failure"); !failure.empty())
      accumulators[i]->record_failure(failure);
  }
}

}  // namespace foldwise
