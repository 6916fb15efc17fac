// Any mergeable statistic of each split's training rows, from one pass over each partition.
//
// Each leaf of a segment tree holds the statistic of a row block, or of consecutive blocks if there are very
// many. A block range is then a few nodes, plus the rows of partly covered leaves. No node that contains a
// held-out row is ever used. Leave-one-out costs about log(n) merges per split.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "core/parallel.h"
#include "learners/learner.h"

namespace foldwise::linear {

// A Statistic has merge(const Statistic&).
template <class Statistic>
class TrainingStatistics {
 public:
  // Empty when no row contributes.
  using Node = std::optional<Statistic>;

  // `compute_statistic` never receives an empty list. One statistic holds about `statistic_size` doubles.
  TrainingStatistics(const Dataset& data, const SplitPlan& plan, const FitContext& context,
                     std::size_t statistic_size, std::function<Node(Rows)> compute_statistic)
      : plan_(plan),
        context_(context),
        compute_statistic_(std::move(compute_statistic)),
        trees_(plan.get_partitions().size()) {
    const std::size_t budget =
        std::max<std::size_t>(8'000'000, data.get_row_count() * data.schema.numeric_features.size() / 2);
    max_leaves_ = budget / (2 * statistic_size * trees_.size());
  }

  // Call before compute_for_split, from one thread.
  void build_trees(std::span<const std::size_t> splits) {
    for (const std::size_t split : splits) {
      const std::size_t partition = plan_.get_split(split).partition;
      if (trees_[partition].blocks_per_leaf == 0)
        trees_[partition] = build_tree(plan_.get_partitions()[partition]);
    }
  }

  [[nodiscard]] Node compute_for_split(std::size_t index) const {
    const Split split = plan_.get_split(index);
    const Partition& partition = plan_.get_partitions()[split.partition];
    const SegmentTree& tree = trees_[split.partition];
    const std::size_t leaf_count = tree.nodes.size() / 2;
    Node total;
    std::vector<Row> uncovered_rows;
    const auto add_uncovered_rows = [&](std::size_t first, std::size_t last) {
      const Rows rows = get_block_rows(partition, first, last);
      uncovered_rows.insert(uncovered_rows.end(), rows.begin(), rows.end());
    };
    for (const BlockRange range : split.training) {
      const std::size_t first = divide_round_up(range.first, tree.blocks_per_leaf);
      const std::size_t last =
          range.last == partition.get_block_count() ? leaf_count : range.last / tree.blocks_per_leaf;
      if (leaf_count == 0 || first >= last) {
        add_uncovered_rows(range.first, range.last);
        continue;
      }
      add_uncovered_rows(range.first, first * tree.blocks_per_leaf);
      add_uncovered_rows(last * tree.blocks_per_leaf, range.last);
      for (std::size_t left = leaf_count + first, right = leaf_count + last; left < right;
           left /= 2, right /= 2) {
        if (left % 2 == 1) merge_into(total, tree.nodes[left++]);
        if (right % 2 == 1) merge_into(total, tree.nodes[--right]);
      }
    }
    if (!uncovered_rows.empty()) merge_into(total, compute_statistic_(uncovered_rows));
    return total;
  }

 private:
  struct SegmentTree {
    std::size_t blocks_per_leaf = 0;
    // Node i merges nodes 2i and 2i + 1, and the second half are the leaves. Empty if memory allows none.
    std::vector<Node> nodes;
  };

  static Rows get_block_rows(const Partition& partition, std::size_t first, std::size_t last) {
    if (first >= last) return {};
    return partition.get_range_rows(
        {static_cast<std::uint32_t>(first),
         static_cast<std::uint32_t>(std::min(last, partition.get_block_count()))});
  }

  static void merge_into(Node& total, const Node& part) {
    if (!total) {
      total = part;
    } else if (part) {
      total->merge(*part);
    }
  }

  [[nodiscard]] SegmentTree build_tree(const Partition& partition) const {
    // A merge costs about as much as a dozen rows.
    const std::size_t leaf_limit = std::min(max_leaves_, partition.rows.size() / 12);
    if (leaf_limit < 2) return {.blocks_per_leaf = 1};
    const std::size_t step = divide_round_up(partition.get_block_count(), leaf_limit);
    const std::size_t leaf_count = divide_round_up(partition.get_block_count(), step);
    SegmentTree tree{step, std::vector<Node>(2 * leaf_count)};
    parallel_for(leaf_count, [&](std::size_t leaf) {
      context_.check_interrupt();
      const Rows rows = get_block_rows(partition, leaf * step, (leaf + 1) * step);
      if (!rows.empty()) tree.nodes[leaf_count + leaf] = compute_statistic_(rows);
    });
    // The upper half of the remaining nodes have both children computed.
    for (std::size_t end = leaf_count; end > 1; end = divide_round_up(end, 2)) {
      parallel_for(end / 2, [&](std::size_t i) {
        const std::size_t node = end - 1 - i;
        tree.nodes[node] = tree.nodes[2 * node];
        merge_into(tree.nodes[node], tree.nodes[2 * node + 1]);
      });
    }
    return tree;
  }

  const SplitPlan& plan_;
  FitContext context_;
  std::function<Node(Rows)> compute_statistic_;
  std::size_t max_leaves_;
  std::vector<SegmentTree> trees_;
};

}  // namespace foldwise::linear
