#include "learners/trees/tree.h"

#include <utility>

#include "learners/trees/partition.h"

namespace foldwise::trees {

SplitRule Tree::get_rule(NodeIndex node) const {
  const Node& stored = nodes_[node];
  const auto left_levels = get_levels(stored);
  return {stored.feature, stored.threshold, stored.missing_left, stored.has_missing,
          std::vector(left_levels.begin(), left_levels.end())};
}

std::size_t Tree::get_size_in_bytes() const {
  return nodes_.capacity() * sizeof(Node) + levels_.capacity() * sizeof(std::int32_t) +
         outputs_.capacity() * sizeof(NodeOutput);
}

NodeIndex Tree::split_leaf(NodeIndex node, const SplitRule& rule) {
  const NodeIndex left = size();
  nodes_.resize(size() + 2);
  Node& parent = nodes_[node];
  parent.left = left;
  parent.feature = rule.feature;
  parent.threshold = rule.threshold;
  parent.missing_left = rule.missing_left;
  parent.has_missing = rule.has_missing;
  parent.first_level = levels_.size();
  parent.level_count = rule.levels.size();
  levels_.insert(levels_.end(), rule.levels.begin(), rule.levels.end());
  return left;
}

void Tree::set_outputs(NodeIndex node, std::span<const NodeOutput> outputs, std::size_t row_count) {
  nodes_[node].first_output = outputs_.size();
  nodes_[node].output_count = outputs.size();
  nodes_[node].row_count = row_count;
  outputs_.insert(outputs_.end(), outputs.begin(), outputs.end());
}

Tree Tree::extract_subtree(std::span<const NodeIndex> splits) const {
  Tree pruned;
  std::vector<NodeIndex> new_indices(size(), 0);
  std::vector<NodeIndex> old_indices = {0};
  for (const NodeIndex node : splits) {
    const NodeIndex copied_left = pruned.split_leaf(new_indices[node], get_rule(node));
    for (const NodeIndex side : {0, 1}) {
      new_indices[get_left_child(node) + side] = copied_left + side;
      old_indices.push_back(get_left_child(node) + side);
    }
  }
  for (NodeIndex node = 0; node < pruned.size(); ++node) {
    if (pruned.is_leaf(node))
      pruned.set_outputs(node, get_outputs(old_indices[node]), get_row_count(old_indices[node]));
  }
  return pruned;
}

template <class GetRow>
std::size_t Tree::partition_node_rows(const Node& node, const Inputs& inputs, std::span<Row> items,
                                      Row* scratch, GetRow get_row) const {
  if (node.level_count > 0) {
    const LevelSet left(get_levels(node));
    const auto codes = inputs.codes.slice_columns(node.feature - inputs.numeric_values.get_column_count(), 1);
    return partition_rows(items, scratch, [&](Row item) { return left.contains(codes(get_row(item), 0)); });
  }
  const auto feature_values = inputs.numeric_values.slice_columns(node.feature, 1);
  const double threshold = node.threshold;
  // A missing value (NaN) fails every comparison.
  if (node.missing_left)
    return partition_rows(items, scratch,
                          [=](Row item) { return !(feature_values(get_row(item), 0) > threshold); });
  return partition_rows(items, scratch,
                        [=](Row item) { return feature_values(get_row(item), 0) <= threshold; });
}

std::size_t Tree::partition_node_rows(NodeIndex node, const Inputs& inputs, std::span<Row> rows,
                                      Row* scratch) const {
  return partition_node_rows(nodes_[node], inputs, rows, scratch, [](Row row) { return row; });
}

// Routes all rows together, so that no branch depends on one row's values. Calls visit(leaf, positions in
// `rows`).
template <class Visit>
void Tree::route_rows(const Inputs& inputs, Rows rows, Visit visit) const {
  std::vector<Row> positions = make_indices(rows.size());
  std::vector<Row> scratch(rows.size());
  std::vector<std::pair<NodeIndex, RowRange>> pending = {{0, RowRange::from_size(rows.size())}};
  while (!pending.empty()) {
    const auto [node, range] = pending.back();
    pending.pop_back();
    if (is_leaf(node)) {
      visit(node, range.slice_rows(positions));
      continue;
    }
    const std::size_t count = partition_node_rows(nodes_[node], inputs, range.slice_rows(positions),
                                                  scratch.data(), [rows](Row index) { return rows[index]; });
    if (count < range.size()) pending.emplace_back(get_left_child(node) + 1, range.drop_prefix(count));
    if (count > 0) pending.emplace_back(get_left_child(node), range.get_prefix(count));
  }
}

std::vector<NodeIndex> Tree::find_leaves(const Inputs& inputs, Rows rows) const {
  std::vector<NodeIndex> leaves(rows.size());
  route_rows(inputs, rows, [&](NodeIndex leaf, Rows positions) {
    for (const Row index : positions) leaves[index] = leaf;
  });
  return leaves;
}

void Tree::add_predictions(const Inputs& inputs, Rows rows, MatrixView sums) const {
  route_rows(inputs, rows, [&](NodeIndex leaf, Rows positions) {
    for (const NodeOutput node_output : get_outputs(leaf)) {
      for (const Row index : positions) sums(node_output.output, index) += node_output.value;
    }
  });
}

}  // namespace foldwise::trees
