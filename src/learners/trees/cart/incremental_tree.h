// One sample's tree, grown lazily: a node is searched when something first asks whether it splits.
//
// A node's split depends on its rows and its key alone. So all size limits select subtrees of the same
// unpruned tree, and they share its nodes.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <queue>
#include <vector>

#include "learners/trees/cart/training_set.h"
#include "learners/trees/partition.h"
#include "learners/trees/tree.h"

namespace foldwise::trees {

class NodeSplitter;

// The hyperparameters that only select a subtree. Impurity decreases are averaged over the sample's weight.
struct TreeSizeLimits {
  std::size_t max_leaves = no_limit;
  std::size_t max_depth = no_limit;
  std::size_t min_split_rows = 2;
  double min_impurity_decrease = 0;
  // The impurity decrease per leaf that a branch must exceed to survive pruning.
  double ccp_alpha = 0;

  // Whether IncrementalTree::can_split decides each node, without regard to the others.
  [[nodiscard]] bool is_local() const { return max_leaves == no_limit && ccp_alpha == 0; }
  friend auto operator<=>(const TreeSizeLimits&, const TreeSizeLimits&) = default;
};

// A finished tree, whose leaves' rows are valid until the IncrementalTree changes.
struct GrownTree {
  struct Leaf {
    NodeIndex node;
    Rows rows;
  };

  Tree tree;
  std::vector<Leaf> leaves;
};

class IncrementalTree {
 public:
  // `training` must outlive this.
  explicit IncrementalTree(const TreeTrainingSet& training);
  ~IncrementalTree();

  // Discards any earlier tree. The sample's targets and weights must not change while the tree grows.
  void start_tree(const TreeSample& sample, std::uint64_t root_key);

  // Whether `node` has a split that the local limits allow. Its outputs are set afterwards.
  [[nodiscard]] bool can_split(NodeIndex node, const TreeSizeLimits& limits) {
    if (nodes_[node].state == State::created) summarize_node(node);
    if (nodes_[node].depth >= limits.max_depth || nodes_[node].row_count < limits.min_split_rows)
      return false;
    if (nodes_[node].state == State::summarized) search_node(node);
    return !tree_.is_leaf(node) &&
           nodes_[node].gain >= (limits.min_impurity_decrease - 0x1p-52) * root_weight_;
  }
  // The nodes that a tree under `limits` splits, parents before their children.
  [[nodiscard]] std::vector<NodeIndex> select_split_nodes(const TreeSizeLimits& limits);
  [[nodiscard]] GrownTree extract_tree(const TreeSizeLimits& limits);

  // Every node grown so far. Internal nodes have outputs too.
  [[nodiscard]] const Tree& get_tree() const { return tree_; }
  [[nodiscard]] NodeIndex get_parent(NodeIndex node) const { return nodes_[node].parent; }

  [[nodiscard]] std::size_t get_size_in_bytes() const;
  // Frees the scratch memory of the search. Growing further allocates it again.
  void release_splitter();

 private:
  enum class State : std::uint8_t { created, summarized, searched };
  struct Node {
    std::uint64_t key = 0;
    RowRange range;
    NodeIndex parent = 0;
    std::uint32_t depth = 0;
    // What min_samples_split applies to.
    std::uint32_t row_count = 0;
    State state = State::created;
    // The weighted impurity decrease of its split.
    double gain = 0;
  };
  struct SplitCandidate {
    double gain;
    // Breaks ties in `gain`: the leftmost leaf is split first.
    std::uint32_t row_offset;
    NodeIndex node;

    bool operator<(const SplitCandidate& other) const {
      return gain != other.gain ? gain < other.gain : row_offset > other.row_offset;
    }
  };
  // Best-first growth under one set of local limits. Every smaller tree is a prefix of `splits`.
  struct BestFirstState {
    std::vector<NodeIndex> splits;
    // Leaves that are searched only if a larger tree is asked for.
    std::vector<NodeIndex> unsearched = {0};
    std::priority_queue<SplitCandidate> candidates;
  };
  static constexpr NodeIndex no_node = -1;

  // Makes `node` the splitter's current node.
  void load_node(NodeIndex node);
  void summarize_node(NodeIndex node);
  void search_node(NodeIndex node);
  [[nodiscard]] std::vector<NodeIndex> grow_best_first(const TreeSizeLimits& limits);
  [[nodiscard]] std::vector<NodeIndex> grow_depth_first(const TreeSizeLimits& limits);
  void prune_splits(std::vector<NodeIndex>& splits, double ccp_alpha) const;

  const TreeTrainingSet& training_;
  TreeSample sample_;
  // Leaf by leaf, and in the sample's order within each.
  std::vector<Row> rows_;
  double root_weight_ = 0;
  Tree tree_;
  std::vector<Node> nodes_;
  std::map<TreeSizeLimits, BestFirstState> best_first_states_;
  std::unique_ptr<NodeSplitter> splitter_;
  NodeIndex loaded_node_ = no_node;
};

}  // namespace foldwise::trees
