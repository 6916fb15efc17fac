#include "split/subsets.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interruption.h"
#include "core/random.h"
#include "core/sorting.h"

namespace foldwise {
namespace {

constexpr std::size_t min_rows = 2;

// Each label's items keep their order, and are spread evenly from the very start to the end.
std::vector<Row> interleave_by_label(Rows order, const Labels& labels) {
  std::vector<double> totals(labels.count, 0.0);
  for (const Row item : order) ++totals[labels.by_row[item]];
  std::vector<double> seen(labels.count, 0.0);
  std::vector<double> positions;
  positions.reserve(order.size());
  for (const Row item : order) positions.push_back(seen[labels.by_row[item]]++ / totals[labels.by_row[item]]);
  return gather_elements(order, argsort(positions));
}

// The rank at which each row enters the subsets. The rows of a group have the same rank.
Labels assign_random_ranks(const FoldConstraints& constraints, const Labels& blocks, std::size_t partition) {
  const std::vector<Row> item_of_row =
      constraints.is_grouped() ? constraints.groups.by_row : make_indices(constraints.get_row_count());
  Labels strata{std::vector<std::uint32_t>(constraints.get_item_count()), constraints.strata.count};
  std::vector<std::uint32_t> block_strata(constraints.get_item_count());
  for (Row row = 0; row < constraints.get_row_count(); ++row) {
    const std::uint32_t block = blocks.by_row[row] == no_block ? 0 : blocks.by_row[row];
    strata.by_row[item_of_row[row]] = constraints.strata.by_row[row];
    block_strata[item_of_row[row]] = block * strata.count + constraints.strata.by_row[row];
  }

  // Drawing evenly on the blocks keeps a prefix stratified when any one of them is held out.
  std::vector<Row> order = make_indices(constraints.get_item_count());
  Random(constraints.seed, "subsets", {partition}).shuffle(order);
  order = interleave_by_label(interleave_by_label(order, compact_labels(std::move(block_strata))), strata);
  return {gather_elements(argsort(order), item_of_row), order.size()};
}

// The latest rows come first, and rows with equal times have the same rank.
Labels assign_ranks_by_time(std::span<const double> times) {
  std::vector<Row> order = argsort(times);
  std::ranges::reverse(order);
  Labels ranks{std::vector<std::uint32_t>(times.size())};
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || times[order[i]] != times[order[i - 1]]) ++ranks.count;
    ranks.by_row[order[i]] = ranks.count - 1;
  }
  return ranks;
}

// For each of `fractions`, the first rank that the split's subset excludes.
std::vector<std::uint32_t> compute_end_ranks(const SplitPlan& plan, std::size_t index, const Labels& ranks,
                                             std::span<const double> fractions) {
  check_interruption();
  const Split split = plan.get_split(index);
  std::vector<std::uint32_t> row_counts_by_rank(ranks.count, 0);
  for (const BlockRange range : split.training) {
    for (const Row row : plan.get_partitions()[split.partition].get_range_rows(range))
      ++row_counts_by_rank[ranks.by_row[row]];
  }
  std::vector<std::uint32_t> ends;
  std::size_t subset_size = 0;
  std::uint32_t rank = 0;
  for (const double fraction : fractions) {
    const double target_size = fraction * plan.get_training_size(index);
    while (rank < ranks.count &&
           (subset_size < min_rows || subset_size + row_counts_by_rank[rank] / 2.0 <= target_size))
      subset_size += row_counts_by_rank[rank++];
    ends.push_back(rank);
  }
  return ends;
}

// A partition's blocks, each divided into sub-blocks at the ranks where subsets end.
class SubBlocks {
 public:
  SubBlocks(const Labels& blocks, const Labels& ranks, const std::vector<std::vector<std::uint32_t>>& ends)
      : labels_{std::vector(blocks.by_row.size(), no_block)} {
    std::vector<std::uint32_t> stage_by_rank(ranks.count + 1, 0);
    for (const std::vector<std::uint32_t>& split_ends : ends) {
      for (const std::uint32_t end : split_ends) stage_by_rank[end] = 1;
    }
    std::partial_sum(stage_by_rank.begin(), stage_by_rank.end(), stage_by_rank.begin());

    const Partition ranked_rows = group_rows(argsort(ranks.by_row), blocks);
    for (std::size_t block = 0; block < blocks.count; ++block) {
      for (const Row row : ranked_rows.get_block_rows(block)) {
        const std::uint32_t rank = ranks.by_row[row];
        if (first_ranks_.size() == starts_.back() ||
            stage_by_rank[rank] != stage_by_rank[first_ranks_.back()])
          first_ranks_.push_back(rank);
        labels_.by_row[row] = first_ranks_.size() - 1;
      }
      starts_.push_back(first_ranks_.size());
    }
    labels_.count = first_ranks_.size();
  }

  [[nodiscard]] const Labels& get_labels() const { return labels_; }
  [[nodiscard]] BlockRange get_all_sub_blocks(BlockRange blocks) const {
    return {starts_[blocks.first], starts_[blocks.last]};
  }

  // The sub-blocks of `ranges` whose rank is below `end`.
  [[nodiscard]] std::vector<BlockRange> get_sub_blocks_before(std::uint32_t end,
                                                              std::span<const BlockRange> ranges) const {
    std::vector<BlockRange> sub_blocks;
    const auto first = first_ranks_.begin();
    for (const BlockRange range : ranges) {
      for (std::uint32_t block = range.first; block < range.last; ++block) {
        const auto last = std::lower_bound(first + starts_[block], first + starts_[block + 1], end);
        sub_blocks.push_back({starts_[block], static_cast<std::uint32_t>(last - first)});
      }
    }
    return sub_blocks;
  }

 private:
  Labels labels_;
  // The index of each block's first sub-block, followed by the sub-block count.
  std::vector<std::uint32_t> starts_ = {0};
  std::vector<std::uint32_t> first_ranks_;
};

TrainingSubsets make_split_subsets(const SplitPlan& plan, const FoldConstraints& constraints,
                                   std::span<const double> times, std::span<const double> fractions) {
  TrainingSubsets subsets{std::vector(fractions.size(), 0.0),
                          {{SplitPlan(plan.get_kind(), plan.get_clusters())}}};
  auto& [refined_plan, sources] = subsets.plans.front();
  std::size_t first = 0;
  for (std::size_t partition = 0; partition < plan.get_partitions().size(); ++partition) {
    const Labels blocks = make_block_labels(plan.get_partitions()[partition], constraints.get_row_count());
    const Labels ranks =
        times.empty() ? assign_random_ranks(constraints, blocks, partition) : assign_ranks_by_time(times);
    std::vector<std::vector<std::uint32_t>> ends;
    for (std::size_t split = first;
         split < plan.get_split_count() && plan.get_split(split).partition == partition; ++split)
      ends.push_back(compute_end_ranks(plan, split, ranks, fractions));

    const SubBlocks sub_blocks(blocks, ranks, ends);
    refined_plan.add_partition(sub_blocks.get_labels());
    for (std::size_t size = 0; size < fractions.size(); ++size) {
      for (std::size_t i = 0; i < ends.size(); ++i) {
        const Split split = plan.get_split(first + i);
        refined_plan.add_split(sub_blocks.get_sub_blocks_before(ends[i][size], split.training),
                               sub_blocks.get_all_sub_blocks(split.held_out));
        subsets.mean_row_counts[size] += refined_plan.get_training_size(sources.size());
        sources.push_back({size, first + i});
      }
    }
    first += ends.size();
  }
  for (double& rows : subsets.mean_row_counts) rows /= plan.get_split_count();
  return subsets;
}

TrainingSubsets make_leave_one_out_subsets(const SplitPlan& plan, const FoldConstraints& constraints,
                                           std::span<const double> fractions) {
  const std::size_t row_count = constraints.get_row_count();
  const Labels ranks = assign_random_ranks(constraints, {std::vector<std::uint32_t>(row_count, 0), 1}, 0);
  TrainingSubsets subsets;
  for (std::size_t size = 0; size < fractions.size(); ++size) {
    const std::size_t count =
        std::max<std::size_t>(min_rows, std::llround(fractions[size] * (row_count - 1)));
    Labels singleton_blocks{std::vector(row_count, no_block)};
    Labels split_labels{std::vector<std::uint32_t>(row_count, 1), 2};
    for (const Row row : plan.get_partitions().front().rows) {
      if (ranks.by_row[row] >= count) continue;
      singleton_blocks.by_row[row] = singleton_blocks.count++;
      split_labels.by_row[row] = 0;
    }
    subsets.mean_row_counts.push_back(std::min(count, row_count - 1));

    SubsetPlan inside{SplitPlan(PlanKind::loo, plan.get_clusters()), {count, {.size_index = size}}};
    inside.plan.add_folds(singleton_blocks);
    subsets.plans.push_back(std::move(inside));
    if (count == row_count) continue;
    SubsetPlan outside{SplitPlan(PlanKind::holdout, plan.get_clusters()), {{.size_index = size}}};
    outside.plan.add_partition(split_labels);
    outside.plan.add_split(std::array{BlockRange{0, 1}}, {1, 2});
    subsets.plans.push_back(std::move(outside));
  }
  return subsets;
}

}  // namespace

Labels make_block_labels(const Partition& partition, std::size_t row_count) {
  Labels blocks{std::vector(row_count, no_block), partition.get_block_count()};
  for (std::uint32_t block = 0; block < blocks.count; ++block) {
    for (const Row row : partition.get_block_rows(block)) blocks.by_row[row] = block;
  }
  return blocks;
}

double estimate_subset_bytes(const SplitPlan& plan, std::size_t size_count) {
  if (plan.is_leave_one_out()) return 0;
  return 1.0 * plan.get_split_count() * size_count * plan.get_partitions().front().get_block_count() *
         sizeof(BlockRange);
}

TrainingSubsets make_nested_subsets(const SplitPlan& plan, const FoldConstraints& constraints,
                                    std::span<const double> times, std::span<const double> fractions) {
  if (fractions.empty()) return {};
  return plan.is_leave_one_out() ? make_leave_one_out_subsets(plan, constraints, fractions)
                                 : make_split_subsets(plan, constraints, times, fractions);
}

}  // namespace foldwise
