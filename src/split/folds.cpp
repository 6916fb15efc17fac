#include "split/folds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "core/interruption.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/string_format.h"
#include "data/order_statistics.h"

namespace foldwise {
namespace {

// Enough for an interval to be as tight as with single rows; few enough to cost nothing.
constexpr std::size_t max_clusters = 256;

Labels make_singleton_labels(std::size_t row_count) { return {make_indices(row_count), row_count}; }

// Each row takes the label of its group.
Labels broadcast_to_rows(const FoldConstraints& constraints, Labels group_labels) {
  if (constraints.is_grouped())
    group_labels.by_row = gather_elements(group_labels.by_row, constraints.groups.by_row);
  return group_labels;
}

std::vector<Row> make_permutation(std::size_t count, Random random) {
  std::vector<Row> order = make_indices(count);
  random.shuffle(order);
  return order;
}

// Greedy assignment: in descending size, each group goes to the fold with the lowest load of its strata. An
// empty fold has zero load, so every fold gets a group before any gets two.
Labels assign_groups_to_folds(const FoldConstraints& constraints, std::size_t fold_count,
                              std::vector<Row> order) {
  const Partition members = group_rows(make_indices(constraints.get_row_count()), constraints.groups);
  const Partition strata = group_rows(make_indices(constraints.get_row_count()), constraints.strata);
  std::ranges::stable_sort(order, std::greater(),
                           [&](Row group) { return members.get_block_rows(group).size(); });

  Labels fold_of_group{std::vector<std::uint32_t>(constraints.groups.count), fold_count};
  std::vector<double> stratum_fractions(fold_count * constraints.strata.count, 0.0);
  std::vector<double> fold_sizes(fold_count, 0.0);
  for (const Row group : order) {
    check_interruption();
    std::map<std::uint32_t, double> counts;
    for (const Row row : members.get_block_rows(group)) ++counts[constraints.strata.by_row[row]];
    const auto compute_fold_load = [&](std::size_t fold) {
      // The fold's size counts as much as its strata, which keeps folds even when groups are pure.
      double total = members.get_block_rows(group).size() * fold_sizes[fold] / constraints.get_row_count();
      for (const auto& [stratum, count] : counts)
        total += count * stratum_fractions[fold * constraints.strata.count + stratum];
      return total;
    };
    const std::size_t fold =
        std::ranges::min(std::views::iota(std::size_t{0}, fold_count), {}, compute_fold_load);
    fold_of_group.by_row[group] = fold;
    fold_sizes[fold] += members.get_block_rows(group).size();
    for (const auto& [stratum, count] : counts) {
      stratum_fractions[fold * constraints.strata.count + stratum] +=
          count / strata.get_block_rows(stratum).size();
    }
  }
  return fold_of_group;
}

// Rows or groups, in the order in which they first appear.
std::vector<Row> list_in_input_order(const FoldConstraints& constraints) {
  if (!constraints.is_grouped()) return make_indices(constraints.get_row_count());
  std::vector<Row> order;
  std::vector<char> visited(constraints.groups.count, 0);
  for (const std::uint32_t group : constraints.groups.by_row) {
    if (std::exchange(visited[group], 1) == 0) order.push_back(group);
  }
  return order;
}

Labels assign_contiguous_folds(const FoldConstraints& constraints, std::size_t fold_count) {
  Labels labels{std::vector<std::uint32_t>(constraints.get_item_count()), fold_count};
  const std::vector<Row> order = list_in_input_order(constraints);
  std::size_t position = 0;
  for (std::uint32_t fold = 0; fold < fold_count; ++fold) {
    const std::size_t size = order.size() / fold_count + (fold < order.size() % fold_count ? 1 : 0);
    for (std::size_t i = 0; i < size; ++i) labels.by_row[order[position++]] = fold;
  }
  return labels;
}

PlanKind get_plan_kind(const FoldConstraints& constraints, PlanKind ungrouped) {
  return constraints.is_grouped() ? PlanKind::group : ungrouped;
}

// Each repeat lists every row once.
void require_plan_memory(const FoldConstraints& constraints, std::size_t repeat_count) {
  require_available_memory(static_cast<double>(sizeof(Row) * constraints.get_row_count() * repeat_count),
                           "splitting " + format_count(constraints.get_row_count(), "row") + " " +
                               format_count(repeat_count, "time"),
                           "Use fewer --repeats.");
}

}  // namespace

Labels make_quantile_strata(std::span<const double> values, std::size_t count) {
  Labels strata{std::vector<std::uint32_t>(values.size()), count};
  if (values.empty()) return strata;
  // The last rank of each stratum but the highest. Tied values share the stratum of the first of them.
  std::vector<std::size_t> ranks;
  for (std::size_t stratum = 1; stratum < count; ++stratum)
    ranks.push_back(divide_round_up(stratum * values.size(), count) - 1);
  const std::vector<double> bounds = select_order_statistics(values, ranks);
  for (std::size_t row = 0; row < values.size(); ++row) {
    std::uint32_t stratum = 0;
    for (const double bound : bounds) stratum += values[row] > bound ? 1 : 0;
    strata.by_row[row] = stratum;
  }
  return strata;
}

Labels compact_labels(std::vector<std::uint32_t> labels) {
  std::vector<std::uint32_t> new_labels(labels.empty() ? 0 : std::ranges::max(labels) + 1, 0);
  for (const std::uint32_t label : labels) new_labels[label] = 1;
  std::uint32_t count = 0;
  for (std::uint32_t& new_label : new_labels) count += std::exchange(new_label, count);
  return {gather_elements(new_labels, labels), count};
}

Labels assign_clusters(const FoldConstraints& constraints) {
  Labels clusters = make_singleton_labels(constraints.get_item_count());
  if (clusters.count > max_clusters) {
    clusters = {make_permutation(constraints.get_item_count(), Random(constraints.seed, "units")),
                max_clusters};
    for (std::uint32_t& cluster : clusters.by_row) cluster %= max_clusters;
  }
  return broadcast_to_rows(constraints, std::move(clusters));
}

Labels assign_folds(const FoldConstraints& constraints, std::size_t fold_count, std::size_t repeat) {
  if (constraints.is_ordered || fold_count == constraints.get_item_count())
    return broadcast_to_rows(constraints, assign_contiguous_folds(constraints, fold_count));
  std::vector<Row> order =
      make_permutation(constraints.get_item_count(), Random(constraints.seed, "folds", {repeat}));
  if (constraints.is_grouped())
    return broadcast_to_rows(constraints, assign_groups_to_folds(constraints, fold_count, std::move(order)));

  // Round-robin continues across strata, so a stratum smaller than fold_count needs no special case.
  Labels labels{std::vector<std::uint32_t>(constraints.get_row_count()), fold_count};
  order = group_rows(order, constraints.strata).rows;
  for (std::size_t position = 0; position < order.size(); ++position)
    labels.by_row[order[position]] = position % fold_count;
  return labels;
}

Labels assign_holdout(const FoldConstraints& constraints, double fraction, std::string_view purpose,
                      std::size_t repeat) {
  const auto row_count = static_cast<double>(constraints.get_row_count());
  const double target_count = std::clamp(std::ceil(fraction * row_count - 1e-9), 1.0, row_count - 1);
  const Labels groups =
      constraints.is_grouped() ? constraints.groups : make_singleton_labels(constraints.get_row_count());
  std::vector<double> sizes(groups.count, 0.0);
  Labels strata{std::vector<std::uint32_t>(groups.count), constraints.strata.count};
  for (Row row = 0; row < constraints.get_row_count(); ++row) {
    ++sizes[groups.by_row[row]];
    strata.by_row[groups.by_row[row]] = constraints.strata.by_row[row];
  }

  // In stratum order, a group is held out whenever that brings held_out_count closer to the running quota.
  const std::vector<Row> order =
      constraints.is_ordered
          ? list_in_input_order(constraints)
          : group_rows(make_permutation(groups.count, Random(constraints.seed, purpose, {repeat})), strata)
                .rows;
  Labels split_labels{std::vector<std::uint32_t>(groups.count, 0), 2};
  double visited = 0;
  double held_out_count = 0;
  for (const Row group : order) {
    visited += sizes[group];
    const double quota =
        constraints.is_ordered ? visited - (row_count - target_count) : visited * target_count / row_count;
    if (held_out_count + sizes[group] / 2 > quota) continue;
    split_labels.by_row[group] = 1;
    held_out_count += sizes[group];
  }
  if (held_out_count == 0) split_labels.by_row[order.back()] = 1;
  if (held_out_count == row_count) split_labels.by_row[order.front()] = 0;
  return broadcast_to_rows(constraints, std::move(split_labels));
}

SplitPlan make_kfold_plan(const FoldConstraints& constraints, std::size_t fold_count,
                          std::size_t repeat_count) {
  require_plan_memory(constraints, repeat_count);
  const bool is_stratified = constraints.strata.count > 1 && !constraints.is_ordered;
  // The folds of each repeat, and then the clusters.
  std::vector<Labels> assignments(repeat_count + 1);
  parallel_for(assignments.size(), [&](std::size_t i) {
    assignments[i] =
        i < repeat_count ? assign_folds(constraints, fold_count, i) : assign_clusters(constraints);
  });
  SplitPlan plan(get_plan_kind(constraints, is_stratified ? PlanKind::stratified : PlanKind::kfold),
                 std::move(assignments.back()));
  for (std::size_t repeat = 0; repeat < repeat_count; ++repeat)
    plan.add_folds(std::exchange(assignments[repeat], {}));
  return plan;
}

SplitPlan make_holdout_plan(const FoldConstraints& constraints, double fraction, std::size_t repeat_count) {
  require_plan_memory(constraints, repeat_count);
  SplitPlan plan(get_plan_kind(constraints, PlanKind::holdout), assign_clusters(constraints));
  for (std::size_t repeat = 0; repeat < repeat_count; ++repeat) {
    plan.add_partition(assign_holdout(constraints, fraction, "holdout", repeat));
    plan.add_split(std::array{BlockRange{0, 1}}, {1, 2});
  }
  return plan;
}

SplitPlan make_leave_one_out_plan(const FoldConstraints& constraints) {
  SplitPlan plan(get_plan_kind(constraints, PlanKind::loo), assign_clusters(constraints));
  if (constraints.is_grouped()) {
    plan.add_folds(constraints.groups);
    return plan;
  }
  // Splits are ordered by cluster, so that consecutive splits are scored in runs.
  const std::vector<Row> order =
      group_rows(make_indices(constraints.get_row_count()), plan.get_clusters()).rows;
  Labels blocks = make_singleton_labels(constraints.get_row_count());
  for (std::size_t position = 0; position < order.size(); ++position)
    blocks.by_row[order[position]] = position;
  plan.add_folds(blocks);
  return plan;
}

SplitPlan make_predefined_folds_plan(const FoldConstraints& constraints, const Labels& folds) {
  SplitPlan plan(PlanKind::given, assign_clusters(constraints));
  plan.add_folds(folds);
  return plan;
}

SplitPlan make_scoring_plan(Labels clusters) {
  const Labels single_block{std::vector<std::uint32_t>(clusters.by_row.size(), 0), 1};
  SplitPlan plan(PlanKind::given, std::move(clusters));
  plan.add_folds(single_block);
  return plan;
}

}  // namespace foldwise
