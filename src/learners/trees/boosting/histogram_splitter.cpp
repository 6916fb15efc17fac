#include "learners/trees/boosting/histogram_splitter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.h"
#include "learners/trees/boosting/training_set.h"
#include "learners/trees/splitting/categorical_search.h"

namespace foldwise::trees {
namespace {

// Replaces `best` if one threshold, drawn uniformly from the bins that leave both children large enough, is
// better. `bits` are random, and also choose the side of the missing values.
void search_random_threshold(std::span<const PackedGradient> histogram, std::uint32_t column,
                             std::uint64_t bits, const GradientQuantization& quantization,
                             SplitEvaluator& evaluator, NodeSplit& best) {
  const auto min_rows = static_cast<std::int64_t>(evaluator.get_constraints().min_rows);
  const std::int64_t row_mask = quantization.get_row_mask();
  const auto is_empty = [&](std::size_t bin) { return histogram[bin].hessian_and_rows == 0; };
  const std::size_t missing_bin = histogram.size() - 1;
  const bool missing_left = !is_empty(missing_bin) && bits >> 63 == 1;

  // The left child takes the bins below some `end` in [min_end, max_end].
  PackedGradient left{};
  std::int64_t right = 0;
  std::size_t min_end = 0;
  std::size_t max_end = missing_bin;
  if (missing_left) {
    while (min_end < max_end && is_empty(min_end)) ++min_end;
    if (min_end == max_end) return;
    left = histogram[missing_bin];
    left += histogram[min_end++];
  } else {
    right = histogram[missing_bin].hessian_and_rows;
  }
  while (min_end < max_end && (left.hessian_and_rows & row_mask) < min_rows) left += histogram[min_end++];
  while (min_end < max_end && (right & row_mask) < min_rows) right += histogram[--max_end].hessian_and_rows;
  const std::size_t end = min_end + ((bits & 0xFFFFFFFF) * (max_end - min_end + 1) >> 32);
  for (const PackedGradient& bin : histogram.subspan(min_end, end - min_end)) left += bin;

  ScalarAccumulator side(evaluator.get_node_statistics().sum);
  side.add(quantization.unpack_statistics(left));
  if (!evaluator.is_improved_by(side)) return;
  const bool is_left_larger =
      2 * side.get_left_statistics().row_count > evaluator.get_node_statistics().row_count;
  best = {.rule = {.missing_left = is_empty(missing_bin) ? is_left_larger : missing_left,
                   .has_missing = !is_empty(missing_bin)},
          .gain = evaluator.accept_split(side)};
  best.set_bin_boundary(column, end - 1, end);
}

}  // namespace

HistogramSplitter::HistogramSplitter(const BinnedColumns& columns, const HistogramBuilder& builder,
                                     const TreeOptions& options)
    : columns_(columns),
      builder_(builder),
      constraints_{static_cast<double>(options.min_leaf_rows), options.get_min_hessian(), options.l2},
      mean_row_weight_(options.mean_row_weight),
      has_random_thresholds_(options.has_random_thresholds),
      feature_columns_(list_feature_columns(columns)),
      sampled_feature_count_(options.count_sampled_features(feature_columns_.size() - 1)) {
  for (std::size_t column = 0; column < columns.get_column_count() && !columns.is_categorical(column);
       ++column)
    scores_.push_back(0);
}

// Numeric features are scored in parallel. Only those that can be the best are then searched in order.
template <class GetHistogram>
NodeSplit HistogramSplitter::search_columns(GetHistogram get_group_histogram, std::size_t row_count,
                                            const GradientQuantization& quantization,
                                            const NodeStatistics& node) {
  SplitEvaluator evaluator(node, node.sum * node.sum, constraints_, 0);
  evaluator.require_positive_gain();
  const std::span<const ColumnGroup> groups = builder_.get_groups();
  const std::size_t numeric_group_count =
      std::ranges::lower_bound(groups, scores_.size(), {}, &ColumnGroup::first_column) - groups.begin();
  const std::size_t task_groups = HistogramBuilder::get_groups_per_task(row_count + 768);
  parallel_for_blocks(numeric_group_count, task_groups, [&](std::size_t begin, std::size_t end) {
    Histogram scratch;
    for (const ColumnGroup& group : groups.subspan(begin, end - begin)) {
      const PackedGradient* const group_histogram = get_group_histogram(group, scratch);
      for (std::size_t column = group.first_column; column < std::min(group.end_column, scores_.size());
           ++column) {
        scores_[column] =
            find_max_split_score(get_column_bins(group_histogram, group, column), quantization, evaluator);
      }
    }
  });
  const double min_competitive_score = scores_.empty() ? 0 : std::ranges::max(scores_) * (1 - 1e-10);
  // The margin is for rounding.
  const auto can_improve_best = [&](double score) {
    return score > min_competitive_score && evaluator.is_improved_by_score(score * (1 + 1e-14));
  };

  NodeSplit best;
  Histogram scratch;
  for (const ColumnGroup& group : groups) {
    const PackedGradient* group_histogram = nullptr;
    for (std::uint32_t column = group.first_column; column < group.end_column; ++column) {
      const bool is_numeric = !columns_.is_categorical(column);
      if (is_numeric && !can_improve_best(scores_[column])) continue;
      if (group_histogram == nullptr) group_histogram = get_group_histogram(group, scratch);
      if (is_numeric) {
        ThresholdCandidates& candidates = ThresholdCandidates::get_thread_local();
        list_thresholds(get_column_bins(group_histogram, group, column), quantization, candidates);
        search_binned_thresholds(candidates, columns_.get_bins(column).get_missing_bin(), column, evaluator,
                                 best);
      } else {
        search_categorical(get_column_bins(group_histogram, group, column), column, quantization, evaluator,
                           best);
      }
    }
  }
  return best;
}

template <class GetHistogram>
NodeSplit HistogramSplitter::search_sampled_columns(GetHistogram get_histogram,
                                                    const GradientQuantization& quantization,
                                                    const NodeStatistics& node, Random& random) {
  SplitEvaluator evaluator(node, node.sum * node.sum, constraints_, 0);
  evaluator.require_positive_gain();
  const std::vector<std::uint32_t> features =
      sample_features(feature_columns_.size() - 1, sampled_feature_count_, random);
  const auto first_categorical = std::ranges::lower_bound(features, scores_.size());
  NodeSplit best;
  double max_score = 0;
  std::uint32_t best_column = 0;
  for (const std::uint32_t column : std::span(features.begin(), first_categorical)) {
    if (has_random_thresholds_) {
      search_random_threshold(get_histogram(column), column, random.draw_bits(), quantization, evaluator,
                              best);
    } else if (const double score = find_max_split_score(get_histogram(column), quantization, evaluator);
               score > max_score * (1 + 1e-12)) {
      max_score = score;
      best_column = column;
    }
  }
  if (max_score > 0) {
    ThresholdCandidates& candidates = ThresholdCandidates::get_thread_local();
    list_thresholds(get_histogram(best_column), quantization, candidates);
    search_binned_thresholds(candidates, columns_.get_bins(best_column).get_missing_bin(), best_column,
                             evaluator, best);
  }
  for (const std::uint32_t feature : std::span(first_categorical, features.end())) {
    for (std::uint32_t column = feature_columns_[feature]; column < feature_columns_[feature + 1]; ++column)
      search_categorical(get_histogram(column), column, quantization, evaluator, best);
  }
  return best;
}

NodeSplit HistogramSplitter::find_best_split(const Histogram& histogram,
                                             const GradientQuantization& quantization,
                                             const NodeStatistics& node, Random& random) {
  const auto get_cached_column = [&](std::size_t column) {
    return std::span(&histogram[builder_.get_column_offset(column)],
                     columns_.get_bins(column).get_missing_bin() + 1);
  };
  if (is_randomized()) return search_sampled_columns(get_cached_column, quantization, node, random);
  const auto get_cached_histogram = [&](const ColumnGroup& group, Histogram& /*scratch*/) {
    return &histogram[builder_.get_column_offset(group.first_column)];
  };
  return search_columns(get_cached_histogram, 0, quantization, node);
}

NodeSplit HistogramSplitter::find_best_split(const RowGradients& rows,
                                             const GradientQuantization& quantization,
                                             const NodeStatistics& node, Random& random) {
  const PackedGradient* const gathered = is_randomized() ? gather_gradients(rows) : nullptr;
  std::array<PackedGradient, max_boosting_bins + 1> column_histogram;
  const auto build_column = [&](std::size_t column) {
    const std::span bins = std::span(column_histogram).first(columns_.get_bins(column).get_missing_bin() + 1);
    build_column_histogram(rows, gathered, columns_.get_column(column), bins);
    return bins;
  };
  if (is_randomized()) return search_sampled_columns(build_column, quantization, node, random);
  const auto build_group_histogram = [&](const ColumnGroup& group, Histogram& scratch) {
    scratch.resize(std::max(scratch.size(), builder_.get_bin_count(group)));
    builder_.build_histogram(rows, group, scratch.data());
    return scratch.data();
  };
  return search_columns(build_group_histogram, rows.row_count, quantization, node);
}

const PackedGradient* HistogramSplitter::gather_gradients(const RowGradients& node) {
  if (node.rows == nullptr || sampled_feature_count_ < 4) return nullptr;
  if (gathered_.size() < node.row_count) gathered_ = Buffer<PackedGradient>(node.row_count);
  constexpr std::size_t prefetch_distance = 96;
  for (std::size_t i = 0; i < node.row_count; ++i) {
    if (i + prefetch_distance < node.row_count)
      __builtin_prefetch(&node.gradients[node.rows[i + prefetch_distance]], 0, 2);
    gathered_[i] = node.gradients[node.rows[i]];
  }
  return gathered_.data();
}

void HistogramSplitter::search_categorical(std::span<const PackedGradient> bins, std::uint32_t feature,
                                           const GradientQuantization& quantization,
                                           SplitEvaluator& evaluator, NodeSplit& best) {
  const double min_level_rows = std::min<double>(categorical_smoothing, constraints_.min_rows);
  // The upper bound prunes most columns without sorting their levels. The margin is for rounding.
  const CategoricalScoreBound bound = compute_categorical_bound(
      bins.first(bins.size() - 1), quantization, min_level_rows, evaluator.get_node_statistics());
  const double penalty =
      best.is_found() ? compute_cardinality_penalty(bound.level_count, quantization.null_gain) : 0;
  if (!evaluator.is_improved_by_score(bound.score * (1 + 1e-10) - penalty)) return;

  feature_histogram_.reset(bins.size());
  for (std::uint32_t bin = 0; bin + 1 < bins.size(); ++bin) {
    const NodeStatistics statistics = quantization.unpack_statistics(bins[bin]);
    if (statistics.row_count >= min_level_rows) feature_histogram_.append_bin(bin, statistics);
  }
  search_categorical_split(feature_histogram_,
                           {feature, feature_histogram_.get_occupied_bins(),
                            categorical_smoothing * mean_row_weight_, quantization.null_gain},
                           ScalarAccumulator(evaluator.get_node_statistics().sum), evaluator, best);
}

PackedGradient HistogramSplitter::sum_left_gradients(const Histogram& histogram,
                                                     const NodeSplit& node_split) const {
  const std::span bins(&histogram[builder_.get_column_offset(node_split.rule.feature)],
                       columns_.get_bins(node_split.rule.feature).get_missing_bin() + 1);
  return columns_.get_bins(node_split.rule.feature).visit_predicate(node_split, [bins](auto goes_left) {
    PackedGradient total{};
    for (std::uint32_t bin = 0; bin < bins.size(); ++bin) {
      if (goes_left(bin)) total += bins[bin];
    }
    return total;
  });
}

}  // namespace foldwise::trees
