#include "learners/trees/forest/routed_rows.h"

#include <bit>

namespace foldwise::trees {
namespace {

template <class Visitor>
void visit_subtrees(SubtreeMask subtrees, Visitor visitor) {
  for (; subtrees != 0; subtrees &= subtrees - 1) visitor(std::countr_zero(subtrees));
}

}  // namespace

void RoutedRows::route_rows(IncrementalTree& tree, std::span<const TreeSizeLimits> limits,
                            SubtreeMask subtrees, const Inputs& inputs, const FeatureColumns& columns,
                            Rows rows) {
  const Tree& nodes = tree.get_tree();
  SubtreeMask local_subtrees = 0;
  selected_splits_.clear();
  visit_subtrees(subtrees, [&](std::size_t subtree) {
    if (limits[subtree].is_local()) {
      local_subtrees |= SubtreeMask{1} << subtree;
      return;
    }
    const std::vector<NodeIndex> splits = tree.select_split_nodes(limits[subtree]);
    selected_splits_.resize(nodes.size());
    for (const NodeIndex node : splits) selected_splits_[node] |= SubtreeMask{1} << subtree;
  });

  rows_.assign(rows.begin(), rows.end());
  scratch_.resize(rows.size());
  leaf_outputs_.clear();
  pending_.assign(1, {0, RowRange::from_size(rows.size()), subtrees});
  while (!pending_.empty()) {
    const auto [node, range, arrived] = pending_.back();
    pending_.pop_back();
    SubtreeMask splitting = node < selected_splits_.size() ? selected_splits_[node] & arrived : 0;
    visit_subtrees(arrived & local_subtrees, [&](std::size_t subtree) {
      splitting |= static_cast<SubtreeMask>(tree.can_split(node, limits[subtree])) << subtree;
    });
    if (splitting != arrived) {
      for (const NodeOutput node_output : nodes.get_outputs(node))
        leaf_outputs_.push_back({node_output, range, arrived & ~splitting});
    }
    if (splitting == 0) continue;

    const SplitRule rule = nodes.get_rule(node);
    const std::span<Row> node_rows = range.slice_rows(rows_);
    const std::size_t left_count =
        rule.levels.empty() ? columns.partition_by_threshold(rule.feature, rule.threshold, rule.missing_left,
                                                             node_rows, scratch_.data())
                            : nodes.partition_node_rows(node, inputs, node_rows, scratch_.data());
    const NodeIndex left = nodes.get_left_child(node);
    if (left_count < range.size()) pending_.push_back({left + 1, range.drop_prefix(left_count), splitting});
    if (left_count > 0) pending_.push_back({left, range.get_prefix(left_count), splitting});
  }
}

void RoutedRows::add_outputs(std::span<const std::size_t> offset_by_row, MatrixView sums) const {
  for (const LeafOutput& leaf : leaf_outputs_) {
    for (const Row row : Rows(rows_).subspan(leaf.range.begin, leaf.range.size())) {
      const std::size_t column = offset_by_row[row] + leaf.node_output.output;
      visit_subtrees(leaf.subtrees,
                     [&](std::size_t subtree) { sums(subtree, column) += leaf.node_output.value; });
    }
  }
}

}  // namespace foldwise::trees
