#include "learners/trees/splitting/categorical_search.h"

#include <algorithm>
#include <utility>

namespace foldwise::trees {
namespace {

constexpr std::size_t unpenalized_levels = 8;

// (mean response, level) pairs.
using SortedLevels = std::vector<std::pair<double, std::uint32_t>>;

void search_prefixes(const FeatureHistogram& histogram, const SortedLevels& order, std::uint32_t feature,
                     bool has_other_rows, ScalarAccumulator side, SplitEvaluator& evaluator,
                     NodeSplit& best) {
  std::size_t best_count = 0;
  bool is_left_heavier = false;
  for (std::size_t count = 1; count <= order.size(); ++count) {
    side.add(histogram.at(order[count - 1].second));
    if (!evaluator.is_improved_by(side)) continue;
    best.gain = evaluator.accept_split(side);
    best_count = count;
    is_left_heavier = 2 * side.get_left_statistics().weight > evaluator.get_node_statistics().weight;
  }
  if (best_count == 0) return;
  const std::span sorted_levels(order);
  best.rule = {.feature = feature};
  for (const auto& [mean, level] : is_left_heavier && !has_other_rows ? sorted_levels.subspan(best_count)
                                                                      : sorted_levels.first(best_count))
    best.rule.levels.push_back(level);
  std::ranges::sort(best.rule.levels);
}

void search_sorted_levels(const FeatureHistogram& histogram, const CategoricalSearch& search,
                          const ScalarAccumulator& empty_side, SplitEvaluator& evaluator, NodeSplit& best) {
  if (search.levels.empty() ||
      histogram.at(search.levels.front()).row_count == evaluator.get_node_statistics().row_count)
    return;
  SortedLevels order;
  order.reserve(search.levels.size());
  double row_count = 0;
  for (const std::uint32_t level : search.levels) {
    order.emplace_back(histogram.at(level).sum / (histogram.at(level).weight + search.smoothing), level);
    row_count += histogram.at(level).row_count;
  }
  std::ranges::sort(order);
  const bool has_other_rows = row_count < evaluator.get_node_statistics().row_count;
  search_prefixes(histogram, order, search.feature, has_other_rows, empty_side, evaluator, best);
  if (!has_other_rows) return;
  // The other rows may belong with either end.
  std::ranges::reverse(order);
  search_prefixes(histogram, order, search.feature, has_other_rows, empty_side, evaluator, best);
}

}  // namespace

double compute_cardinality_penalty(std::size_t level_count, double null_gain) {
  return level_count > unpenalized_levels ? (level_count - unpenalized_levels) * null_gain : 0;
}

void search_categorical_split(const FeatureHistogram& histogram, const CategoricalSearch& search,
                              const ScalarAccumulator& empty_side, SplitEvaluator& evaluator,
                              NodeSplit& best) {
  const double penalty = compute_cardinality_penalty(search.levels.size(), search.null_gain);
  SplitEvaluator local_evaluator = evaluator;
  if (best.is_found()) local_evaluator.shift_score_to_beat(penalty);
  NodeSplit node_split{.penalty = penalty};
  search_sorted_levels(histogram, search, empty_side, local_evaluator, node_split);
  if (!node_split.is_found()) return;
  local_evaluator.shift_score_to_beat(-penalty);
  evaluator = local_evaluator;
  best = std::move(node_split);
}

}  // namespace foldwise::trees
