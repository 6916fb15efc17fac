#include "model_selection/scorer.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/parallel.h"
#include "core/sorting.h"
#include "foldwise/error.h"
#include "metrics/ranking.h"

namespace foldwise {
namespace {

constexpr std::string_view non_finite_message =
    "some of its predictions are not finite, or too large to score";

struct Targets {
  std::vector<double> truth;
  std::vector<double> weights;

  Targets(const Dataset& data, Rows rows)
      : truth(gather_elements(data.target, rows)),
        weights(data.weights.empty() ? std::vector(rows.size(), 1.0) : gather_elements(data.weights, rows)) {}

  [[nodiscard]] LabeledPredictions get_outcomes(std::size_t begin, std::size_t end,
                                                const double* predictions) const {
    return {std::span(truth).subspan(begin, end - begin), std::span(weights).subspan(begin, end - begin),
            predictions};
  }
};

// The start offset of each run of consecutive `rows` from one cluster, followed by rows.size().
std::vector<std::size_t> find_cluster_runs(const Labels& clusters, Rows rows) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || clusters.by_row[rows[i]] != clusters.by_row[rows[i - 1]]) starts.push_back(i);
  }
  starts.push_back(rows.size());
  return starts;
}

bool are_all_finite(std::span<const double> values) {
  std::size_t non_finite_count = 0;
  for (const double value : values) non_finite_count += std::isfinite(value) ? 0 : 1;
  return non_finite_count == 0;
}

void accumulate_sums(std::span<const double> sums, ReproducibleSum* totals) {
  for (std::size_t i = 0; i < sums.size(); ++i) totals[i].add(sums[i]);
}

}  // namespace

void Scorer::consume(const PredictionBlock& block) {
  if (block.rows.empty()) return;
  if (block.split == PredictionBlock::per_row_splits && config_.layout.get_slot_count() > 1) {
    // Unpooled leave-one-out plans hold out row i in split i.
    const std::size_t output_count = config_.metric_context.get_output_count();
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      consume({block.rows[i], block.candidates, block.rows.subspan(i, 1),
               block.values.slice_columns(i * output_count, output_count)});
    }
    return;
  }
  add_losses(block);
  if (std::ranges::any_of(config_.layout.get_entries(), needs_whole_split,
                          &AccumulatorLayout::Entry::statistic))
    buffer_predictions(block);
  if (config_.progress != nullptr) {
    config_.progress->add_completed_work(config_.seconds_per_prediction * block.rows.size() *
                                         block.candidates.size());
  }
}

void Scorer::report_failure(std::size_t candidate, std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  accumulators_[candidate]->record_failure(cause);
}

void Scorer::add_losses(const PredictionBlock& block) {
  const AccumulatorLayout& layout = config_.layout;
  const MetricContext& metric_context = config_.metric_context;
  const Targets targets(config_.data, block.rows);
  const AccumulatorLayout::Entry primary_entry = layout.get_entries().front();
  const bool by_cluster =
      !accumulators_.front()->by_cluster.empty() && !needs_whole_split(primary_entry.statistic);
  const std::vector<std::size_t> runs =
      find_cluster_runs(config_.plan.get_clusters(), by_cluster ? block.rows : Rows());
  const std::size_t run_count = runs.size() - 1;

  Matrix block_sums(block.candidates.size(), layout.get_split_width(), 0.0);
  Matrix run_sums(block.candidates.size(), run_count * primary_entry.width);
  for (std::size_t c = 0; c < block.candidates.size(); ++c) {
    const double* const predictions = block.values.get_row(c).data();
    for (std::size_t run = 0; run < run_count; ++run) {
      const std::span<double> sums =
          run_sums.get_row(c).subspan(run * primary_entry.width, primary_entry.width);
      const double* const first = predictions + runs[run] * metric_context.get_output_count();
      compute_statistic_sums(primary_entry.statistic, metric_context,
                             targets.get_outcomes(runs[run], runs[run + 1], first), sums);
      std::ranges::transform(sums, block_sums.get_row(c), block_sums.get_row(c).begin(), std::plus());
    }
    for (const auto& [statistic, offset, width, custom_metric] :
         std::span(layout.get_entries()).subspan(by_cluster ? 1 : 0)) {
      if (needs_whole_split(statistic)) continue;
      compute_statistic_sums(statistic, metric_context,
                             targets.get_outcomes(0, block.rows.size(), predictions),
                             block_sums.get_row(c).subspan(offset, width));
    }
    // A non-finite prediction propagates to a regression loss, but not to a predicted class.
    const std::span<const double> all_predictions(predictions,
                                                  block.rows.size() * metric_context.get_output_count());
    if (!are_all_finite(metric_context.class_count > 0 ? all_predictions : block_sums.get_row(c)))
      report_failure(block.candidates[c], non_finite_message);
  }

  const std::scoped_lock lock(mutex_);
  for (std::size_t c = 0; c < block.candidates.size(); ++c) {
    ScoreAccumulator& accumulator = *accumulators_[block.candidates[c]];
    accumulate_sums(block_sums.get_row(c),
                    &accumulator.by_split[layout.get_slot_index(block.split) * layout.get_split_width()]);
    for (std::size_t run = 0; run < run_count; ++run) {
      const std::size_t cluster = config_.plan.get_clusters().by_row[block.rows[runs[run]]];
      accumulate_sums(run_sums.get_row(c).subspan(run * primary_entry.width, primary_entry.width),
                      &accumulator.by_cluster[cluster * primary_entry.width]);
    }
  }
}

void Scorer::buffer_predictions(const PredictionBlock& block) {
  const std::size_t expected = config_.count_split_rows(block.split);
  const std::size_t output_count = config_.metric_context.get_output_count();
  std::vector<std::pair<std::size_t, SplitBuffer>> complete;
  {
    const std::scoped_lock lock(mutex_);
    for (std::size_t c = 0; c < block.candidates.size(); ++c) {
      const auto iterator = pending_splits_.try_emplace({block.split, block.candidates[c]}).first;
      SplitBuffer& buffer = iterator->second;
      buffer.rows.reserve(expected);
      buffer.values.reserve(expected * output_count);
      buffer.rows.insert(buffer.rows.end(), block.rows.begin(), block.rows.end());
      const auto values = block.values.get_row(c).first(block.rows.size() * output_count);
      buffer.values.insert(buffer.values.end(), values.begin(), values.end());
      if (buffer.rows.size() < expected) continue;
      complete.emplace_back(block.candidates[c], std::move(buffer));
      pending_splits_.erase(iterator);
    }
  }
  parallel_for(complete.size(), [&](std::size_t i) {
    add_split(complete[i].second, block.split, *accumulators_[complete[i].first]);
  });
}

void Scorer::add_split(const SplitBuffer& buffer, std::size_t split, ScoreAccumulator& accumulator) {
  // Blocks arrive in any order. Putting them in the order of their rows makes every sum repeatable.
  const std::size_t output_count = config_.metric_context.get_output_count();
  const std::vector<Row> order = argsort(buffer.rows);
  const std::vector<Row> rows = foldwise::gather_elements(buffer.rows, order);
  std::vector<double> values(buffer.values.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    std::copy_n(&buffer.values[order[i] * output_count], output_count, &values[i * output_count]);
  }
  const Targets targets(config_.data, rows);

  const LabeledPredictions outcomes = targets.get_outcomes(0, rows.size(), values.data());

  const AccumulatorLayout& layout = config_.layout;
  for (const auto& [statistic, offset, width, custom_metric] : layout.get_entries()) {
    if (!needs_whole_split(statistic)) continue;
    const bool by_cluster = offset == 0 && !accumulator.by_cluster.empty();
    try {
      const Matrix cluster_sums =
          custom_metric != nullptr
              ? compute_custom_metric_sums(*custom_metric, rows, outcomes, split, by_cluster)
              : compute_ranking_sums(statistic, rows, outcomes);
      const std::scoped_lock lock(mutex_);
      accumulate_sums(
          sum_clusters(cluster_sums),
          &accumulator.by_split[layout.get_slot_index(split) * layout.get_split_width() + offset]);
      if (by_cluster) accumulate_sums(cluster_sums.get_values(), accumulator.by_cluster.data());
    } catch (const FitError& error) {
      const std::scoped_lock lock(mutex_);
      accumulator.record_failure(error.what());
    }
  }
}

Matrix Scorer::compute_ranking_sums(MetricStatistic statistic, Rows rows,
                                    const LabeledPredictions& outcomes) const {
  const std::vector<double> pseudo = compute_pseudo_values(statistic, config_.metric_context, outcomes);
  Matrix sums(config_.layout.get_cluster_count(), 2, 0.0);
  for (std::size_t i = 0; i < pseudo.size(); ++i) {
    const std::size_t cluster = config_.plan.get_clusters().by_row[rows[i]];
    sums(cluster, 0) += outcomes.weights[i];
    sums(cluster, 1) += outcomes.weights[i] * pseudo[i];
  }
  return sums;
}

Matrix Scorer::compute_custom_metric_sums(const CustomMetric& custom_metric, Rows rows,
                                          const LabeledPredictions& outcomes, std::size_t split,
                                          bool use_jackknife) const {
  const MetricContext& metric_context = config_.metric_context;
  Matrix sums(config_.layout.get_cluster_count(), 2, 0.0);
  const double full_score = custom_metric.compute_score(metric_context, outcomes);
  if (!std::isfinite(full_score)) return sums;
  const JackknifeGroups& jackknife_groups = config_.layout.get_jackknife_groups();
  const Labels groups = use_jackknife ? jackknife_groups.assign_groups(config_.plan.get_clusters(), rows,
                                                                       !config_.data.inputs.times.empty())
                                      : Labels{std::vector<std::uint32_t>(rows.size(), 0), 1};
  const Matrix group_sums = compute_jackknife_sums(
      groups, outcomes, metric_context.get_output_count(), full_score, [&](const LabeledPredictions& rest) {
        return custom_metric.compute_score_or_nan(metric_context, rest);
      });
  for (std::size_t group = 0; group < group_sums.get_row_count(); ++group) {
    const std::span<double> destination =
        sums.get_row((jackknife_groups.get_first_group(split) + group) % sums.get_row_count());
    std::ranges::transform(destination, group_sums.get_row(group), destination.begin(), std::plus());
  }
  return sums;
}

}  // namespace foldwise
