#include "learners/trees/cart/level_search.h"

#include <algorithm>
#include <numeric>

#include "learners/trees/splitting/categorical_search.h"

namespace foldwise::trees {
namespace {

// Each ordering costs O(levels × classes), so one per class would be quadratic in the class count.
constexpr std::size_t max_orderings = 8;

}  // namespace

const std::vector<std::int32_t>& LevelSearch::list_levels(Rows rows, std::size_t category) {
  const std::vector<std::int32_t>& pooled_levels = training_.pooled_levels[category];
  const auto codes = training_.data.inputs.codes.slice_columns(category, 1);
  if (slot_by_level_.size() < pooled_levels.size()) slot_by_level_.resize(pooled_levels.size());
  if (level_indices_.size() < rows.size()) level_indices_.resize(rows.size());
  levels_.clear();
  for (std::size_t position = 0; position < rows.size(); ++position) {
    const std::int32_t level = pooled_levels[codes(rows[position], 0)];
    if (slot_by_level_[level] == 0) {
      levels_.push_back(level);
      slot_by_level_[level] = levels_.size();
    }
    level_indices_[position] = slot_by_level_[level] - 1;
  }
  for (const std::int32_t level : levels_) slot_by_level_[level] = 0;
  return levels_;
}

void LevelSearch::choose_orderings(const NodeSample& node) {
  orderings_.assign(1, 1);
  if (node.value_channel_count == 2) return;
  orderings_.resize(node.value_channel_count);
  std::ranges::iota(orderings_, 0);
  std::ranges::sort(orderings_, {},
                    [&](std::uint32_t channel) { return std::pair(-node.channels[channel].total, channel); });
  orderings_.resize(levels_.size() == 2 ? 1 : std::min(orderings_.size(), max_orderings));
}

LevelSplit LevelSearch::search_levels(const NodeSample& node, std::size_t category, SplitWorkspace& workspace,
                                      std::vector<std::int32_t>& left_levels) {
  const std::size_t level_count = list_levels(node.rows, category).size();
  if (level_count < 2) return {};
  sums_.assign(level_count * node.channels.size(), 0.0);
  const MatrixView sums(sums_.data(), level_count, node.channels.size());
  for (std::size_t position = 0; position < node.rows.size(); ++position) {
    double* const level_sums = &sums(level_indices_[position], 0);
    node.visit_amounts(position, [=](std::size_t channel, double amount) { level_sums[channel] += amount; });
  }
  const std::size_t weight_channel_count = is_class_criterion(node.criterion) ? node.value_channel_count : 1;
  weights_.resize(level_count);
  for (std::size_t index = 0; index < level_count; ++index)
    weights_[index] = std::accumulate(&sums(index, 0), &sums(index, 0) + weight_channel_count, 0.0);

  LevelSplit best;
  choose_orderings(node);
  order_.resize(level_count);
  for (const std::uint32_t ordering : orderings_) {
    for (std::uint32_t index = 0; index < level_count; ++index)
      order_[index] = {sums(index, ordering) / weights_[index], index};
    // Only an overflowed sum is NaN, which would make the order inconsistent.
    if (std::ranges::any_of(order_, [](const auto& entry) { return entry.first != entry.first; })) return {};
    std::ranges::sort(order_);
    const MatrixView histogram = workspace.prepare_histogram(node, level_count);
    for (std::size_t bin = 0; bin < level_count; ++bin) {
      for (std::size_t channel = 0; channel < node.channels.size(); ++channel)
        histogram(channel, bin) = sums(order_[bin].second, channel);
    }
    const BinSplit split = score_histogram(node, histogram, best.score, workspace);
    if (!(split.score > best.score + node.tie_tolerance)) continue;
    best.score = split.score;
    write_left_levels(node, category, split.last_bin + 1, left_levels);
  }
  const double penalized_levels = compute_cardinality_penalty(level_count, 1);
  if (penalized_levels > 0) best.penalty = penalized_levels * node.compute_null_gain();
  return best;
}

void LevelSearch::write_left_levels(const NodeSample& node, std::size_t category, std::size_t left_count,
                                    std::vector<std::int32_t>& left_levels) const {
  const std::int32_t rare_level = training_.data.schema.categorical_features[category].get_unknown_level();
  double prefix_weight = 0;
  for (std::size_t bin = 0; bin < left_count; ++bin) prefix_weight += weights_[order_[bin].second];
  const std::size_t rare_bin =
      std::ranges::find(order_, rare_level, [&](const auto& entry) { return levels_[entry.second]; }) -
      order_.begin();
  const bool is_prefix_right =
      rare_bin < order_.size() ? rare_bin < left_count : 2 * prefix_weight > node.weight;
  left_levels.clear();
  const std::span sorted(order_);
  for (const auto& [mean, index] : is_prefix_right ? sorted.subspan(left_count) : sorted.first(left_count))
    left_levels.push_back(levels_[index]);
}

}  // namespace foldwise::trees
