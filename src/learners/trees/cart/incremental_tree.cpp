#include "learners/trees/cart/incremental_tree.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "learners/trees/cart/node_splitter.h"

namespace foldwise::trees {
namespace {

// Drops the last bits, so that gains that differ by rounding alone compare equal.
double round_gain(double gain) {
  constexpr int kept_bits = 36;
  int exponent = 0;
  const double fraction = std::frexp(gain, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, kept_bits)), exponent - kept_bits);
}

}  // namespace

IncrementalTree::IncrementalTree(const TreeTrainingSet& training) : training_(training) {}
IncrementalTree::~IncrementalTree() = default;

void IncrementalTree::start_tree(const TreeSample& sample, std::uint64_t root_key) {
  sample_ = sample;
  if (splitter_) splitter_->get_node().set_sample(sample_);
  rows_.assign(sample.rows.begin(), sample.rows.end());
  // Copy assignment keeps the capacity of the last tree.
  static const Tree single_leaf;
  tree_ = single_leaf;
  nodes_.assign(1, {.key = root_key, .range = RowRange::from_size(rows_.size())});
  best_first_states_.clear();
  summarize_node(0);
  root_weight_ = splitter_->get_node().weight;
}

std::vector<NodeIndex> IncrementalTree::select_split_nodes(const TreeSizeLimits& limits) {
  std::vector<NodeIndex> splits =
      limits.max_leaves >= rows_.size() ? grow_depth_first(limits) : grow_best_first(limits);
  if (limits.ccp_alpha > 0) prune_splits(splits, limits.ccp_alpha);
  return splits;
}

GrownTree IncrementalTree::extract_tree(const TreeSizeLimits& limits) {
  const std::vector<NodeIndex> splits = select_split_nodes(limits);
  GrownTree grown{.tree = tree_.extract_subtree(splits)};
  grown.leaves.reserve(splits.size() + 1);
  for (NodeIndex node = 0; node < grown.tree.size(); ++node) {
    if (!grown.tree.is_leaf(node)) continue;
    // The subtree numbers the children of its splits in order.
    const NodeIndex source = node == 0 ? 0 : tree_.get_left_child(splits[(node - 1) / 2]) + (node - 1) % 2;
    grown.leaves.push_back({node, nodes_[source].range.slice_rows(rows_)});
  }
  return grown;
}

std::size_t IncrementalTree::get_size_in_bytes() const {
  const std::size_t splitter_bytes_per_row = 64 + training_.data.schema.numeric_features.size();
  return tree_.get_size_in_bytes() + nodes_.capacity() * sizeof(Node) +
         rows_.size() * (sizeof(Row) + (splitter_ ? splitter_bytes_per_row : 0));
}

void IncrementalTree::release_splitter() {
  splitter_.reset();
  loaded_node_ = no_node;
}

void IncrementalTree::load_node(NodeIndex node) {
  if (!splitter_) {
    splitter_ = std::make_unique<NodeSplitter>(training_);
    splitter_->get_node().set_sample(sample_);
  }
  splitter_->get_node().summarize_rows(sample_, nodes_[node].range.slice_rows(rows_));
  loaded_node_ = node;
}

void IncrementalTree::summarize_node(NodeIndex node) {
  load_node(node);
  const NodeSample& sample = splitter_->get_node();
  Node& leaf = nodes_[node];
  leaf.row_count = sample_.weight_kind == WeightKind::row_counts ? static_cast<std::size_t>(sample.weight)
                                                                 : leaf.range.size();
  const bool is_terminal = sample.is_pure || leaf.row_count / 2 < training_.settings.min_leaf_rows;
  leaf.state = is_terminal ? State::searched : State::summarized;
  tree_.set_outputs(node, sample.outputs, leaf.range.size());
}

void IncrementalTree::search_node(NodeIndex node) {
  training_.context.check_interrupt();
  if (loaded_node_ != node) load_node(node);
  loaded_node_ = no_node;
  nodes_[node].state = State::searched;
  const std::uint64_t key = nodes_[node].key;
  const RowRange range = nodes_[node].range;
  const std::uint32_t depth = nodes_[node].depth;
  splitter_->get_node().prepare_search(sample_, root_weight_);
  const NodeSplitter::Result split = splitter_->split_node(key, range.slice_rows(rows_));
  if (split.left_count == 0 || split.left_count == range.size()) return;
  nodes_[node].gain = split.impurity_decrease;
  tree_.split_leaf(node, split.rule);
  for (const std::uint64_t side : {0, 1}) {
    nodes_.push_back(
        {.key = KeyedRandom::derive_key(key, side),
         .range = side == 0 ? range.get_prefix(split.left_count) : range.drop_prefix(split.left_count),
         .parent = node,
         .depth = depth + 1});
  }
}

std::vector<NodeIndex> IncrementalTree::grow_best_first(const TreeSizeLimits& limits) {
  TreeSizeLimits local_limits = limits;
  local_limits.max_leaves = no_limit;
  local_limits.ccp_alpha = 0;
  BestFirstState& growth = best_first_states_[local_limits];
  while (growth.splits.size() + 1 < limits.max_leaves) {
    for (const NodeIndex node : growth.unsearched) {
      if (can_split(node, limits))
        growth.candidates.push({round_gain(nodes_[node].gain), nodes_[node].range.begin, node});
    }
    growth.unsearched.clear();
    if (growth.candidates.empty()) break;
    growth.splits.push_back(growth.candidates.top().node);
    growth.candidates.pop();
    const NodeIndex left = tree_.get_left_child(growth.splits.back());
    growth.unsearched = {left, left + 1};
  }
  for (const NodeIndex node : growth.unsearched) {
    if (nodes_[node].state == State::created) summarize_node(node);
  }
  return {growth.splits.begin(),
          growth.splits.begin() + std::min(growth.splits.size(), limits.max_leaves - 1)};
}

// With no leaf limit any order is valid, and depth-first finishes a subtree while it is in the cache.
std::vector<NodeIndex> IncrementalTree::grow_depth_first(const TreeSizeLimits& limits) {
  std::vector<NodeIndex> splits;
  std::vector<NodeIndex> pending = {0};
  while (!pending.empty()) {
    const NodeIndex node = pending.back();
    pending.pop_back();
    if (!can_split(node, limits)) continue;
    splits.push_back(node);
    pending.push_back(tree_.get_left_child(node) + 1);
    pending.push_back(tree_.get_left_child(node));
  }
  return splits;
}

// Minimal cost-complexity pruning, bottom-up: a split is kept if its gain and those of the kept splits below
// it exceed their total `leaf_penalty`.
void IncrementalTree::prune_splits(std::vector<NodeIndex>& splits, double ccp_alpha) const {
  const double leaf_penalty = ccp_alpha * root_weight_ * (1 + 1e-12);
  std::vector<double> net_gains(tree_.size(), 0.0);
  for (const NodeIndex node : std::views::reverse(splits)) {
    const NodeIndex left = tree_.get_left_child(node);
    net_gains[node] = std::max(0.0, nodes_[node].gain - leaf_penalty + net_gains[left] + net_gains[left + 1]);
  }
  for (const NodeIndex node : splits) {
    if (net_gains[get_parent(node)] == 0) net_gains[node] = 0;
  }
  std::erase_if(splits, [&](NodeIndex node) { return net_gains[node] == 0; });
}

}  // namespace foldwise::trees
