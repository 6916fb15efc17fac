// A fitted tree: the representation common to single trees, forests and boosting.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise::trees {

using NodeIndex = std::uint32_t;

// The predicate that sends a row to the left child.
struct SplitRule {
  // Numeric features are indexed first, then categorical features.
  std::uint32_t feature = 0;
  // A numeric value goes left if it is <= `threshold`.
  double threshold = 0;
  bool missing_left = false;
  // Whether the node's training rows had missing values. If not, missing values follow the larger child.
  bool has_missing = false;
  // The categorical levels that go left, ascending. Unseen levels go right.
  std::vector<std::int32_t> levels;
};

// A node's contribution to one output. Most leaves of a classifier hold one class, so zeros are not stored.
struct NodeOutput {
  std::uint32_t output = 0;
  double value = 0;
};

class Tree {
 public:
  // Node 0 is the root. Children are adjacent, and come after their parent.
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] std::size_t get_leaf_count() const { return (size() + 1) / 2; }
  [[nodiscard]] bool is_leaf(NodeIndex node) const { return get_left_child(node) == 0; }
  [[nodiscard]] NodeIndex get_left_child(NodeIndex node) const { return nodes_[node].left; }
  [[nodiscard]] SplitRule get_rule(NodeIndex node) const;
  [[nodiscard]] std::span<const NodeOutput> get_outputs(NodeIndex node) const {
    return {outputs_.data() + nodes_[node].first_output, nodes_[node].output_count};
  }
  // The number of training rows from which the node's outputs were computed.
  [[nodiscard]] std::size_t get_row_count(NodeIndex node) const { return nodes_[node].row_count; }
  [[nodiscard]] std::size_t get_size_in_bytes() const;

  // Gives a leaf two children, and returns the left one.
  NodeIndex split_leaf(NodeIndex node, const SplitRule& rule);
  void set_outputs(NodeIndex node, std::span<const NodeOutput> outputs, std::size_t row_count);
  // The tree that makes only these splits, listed with parents before their children.
  [[nodiscard]] Tree extract_subtree(std::span<const NodeIndex> splits) const;

  // Partitions `rows` by the node's rule, as partition_rows does.
  std::size_t partition_node_rows(NodeIndex node, const Inputs& inputs, std::span<Row> rows,
                                  Row* scratch) const;
  // The leaf that each row reaches.
  [[nodiscard]] std::vector<NodeIndex> find_leaves(const Inputs& inputs, Rows rows) const;
  // Adds the outputs of each row's leaf to `sums` (outputs × rows).
  void add_predictions(const Inputs& inputs, Rows rows, MatrixView sums) const;

  [[nodiscard]] Record to_record() const;
  // Throws InputError unless `record` is a tree whose rules and outputs are valid for `schema`.
  [[nodiscard]] static Tree load(const Record& record, const Schema& schema);

 private:
  struct Node {
    double threshold = 0;
    std::uint32_t feature = 0;
    NodeIndex left = 0;
    std::uint32_t first_level = 0;
    std::uint32_t level_count = 0;
    std::uint32_t first_output = 0;
    std::uint32_t output_count = 0;
    std::uint32_t row_count = 0;
    bool missing_left = false;
    bool has_missing = false;
  };

  [[nodiscard]] std::span<const std::int32_t> get_levels(const Node& node) const {
    return {levels_.data() + node.first_level, node.level_count};
  }
  template <class GetRow>
  std::size_t partition_node_rows(const Node& node, const Inputs& inputs, std::span<Row> items, Row* scratch,
                                  GetRow get_row) const;
  template <class Visit>
  void route_rows(const Inputs& inputs, Rows rows, Visit visit) const;
  void validate_splits(const Schema& schema) const;

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::vector<std::int32_t> levels_;
  std::vector<NodeOutput> outputs_;
};

}  // namespace foldwise::trees
