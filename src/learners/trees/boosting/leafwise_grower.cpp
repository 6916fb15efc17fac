#include "learners/trees/boosting/leafwise_grower.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "learners/trees/boosting/gradient_kernels.h"

namespace foldwise::trees {
namespace {

// Unsampled rows may be in bins that are empty in the node's histogram. Returns the split that sends those
// bins to the side that the stored rule sends their values.
NodeSplit extend_split_to_all_bins(NodeSplit split, const FeatureBins& bins) {
  if (!split.rule.levels.empty()) return split;
  split.last_bin = split.next_bin == bins.get_missing_bin() ? split.next_bin - 1
                                                            : (split.last_bin + split.next_bin - 1) / 2;
  split.next_bin = split.last_bin + 1;
  return split;
}

}  // namespace

LeafwiseGrower::LeafwiseGrower(const BinnedColumns& columns, const TreeOptions& options,
                               const FitContext& context)
    : columns_(columns),
      options_(options),
      context_(context),
      builder_(columns),
      splitter_(columns, builder_, options),
      gradients_(columns.get_row_count()),
      partition_(columns) {}

void LeafwiseGrower::grow_round(TrainingLoss& loss, Random& random, MatrixView scores, BoostedTrees& trees) {
  random_ = &random;
  previous_quantizations_.resize(scores.get_row_count());
  for (std::uint32_t output = 0; output < scores.get_row_count(); ++output) {
    context_.check_interrupt();
    const PackedGradient total = quantize_gradients(loss, output);
    nodes_.clear();
    split_queue_.clear();
    nodes_.push_back(sample_root(total));
    search_without_parent(0);
    Tree tree;
    while (!split_queue_.empty() && tree.get_leaf_count() < options_.max_leaves) split_best_leaf(tree);
    // Without a split the hessian sum may be zero, so no step is applied.
    if (tree.size() > 1) apply_leaf_values(tree, loss, output, scores.get_row(output));
    // Copying drops the excess vector capacity of a newly grown tree.
    trees.push_back(std::make_shared<const BoostedTree>(std::as_const(tree)));
  }
}

// The steps depend on sums over all rows, but they are powers of two and seldom change between rounds. So the
// pass that computes the sums also quantizes with the previous steps, and is repeated if those were wrong.
PackedGradient LeafwiseGrower::quantize_gradients(const TrainingLoss& loss, std::uint32_t output) {
  GradientQuantization& assumed = previous_quantizations_[output];
  while (true) {
    std::atomic<std::int64_t> gradient = 0;
    std::atomic<std::int64_t> hessian_and_rows = 0;
    const auto pack_block = [&](std::size_t first_row, const objectives::Derivatives& block) {
      const PackedGradient total =
          pack_gradients(block, assumed, std::span(gradients_).subspan(first_row, block.gradients.size()));
      gradient += total.gradient;
      hessian_and_rows += total.hessian_and_rows;
    };
    quantization_ = choose_quantization(loss.stream_derivatives(output, pack_block), gradients_.size());
    const GradientQuantization used = std::exchange(assumed, quantization_);
    if (used.gradient_step == assumed.gradient_step && used.hessian_step == assumed.hessian_step &&
        used.row_bits == assumed.row_bits)
      return {gradient, hessian_and_rows};
  }
}

LeafwiseGrower::Node LeafwiseGrower::sample_root(const PackedGradient& total) {
  const bool is_sampled = options_.row_fraction < 1;
  Node root{.rows = partition_.make_root(is_sampled ? random_->draw_bits() : 0, options_.row_fraction)};
  root.total = is_sampled ? sum_sampled_gradients(root.rows) : total;
  return root;
}

bool LeafwiseGrower::can_split(NodeIndex node) const {
  return nodes_[node].depth < options_.max_depth &&
         splitter_.can_split(quantization_.unpack_statistics(nodes_[node].total));
}

bool LeafwiseGrower::should_cache_histogram(NodeIndex node, std::size_t active_count) const {
  return !builder_.is_cheaper_to_rebuild(nodes_[node].rows.sampled.size(), options_.feature_fraction) &&
         active_count * builder_.get_bin_count() * sizeof(PackedGradient) <= options_.max_histogram_bytes;
}

RowGradients LeafwiseGrower::get_node_gradients(NodeIndex node) {
  NodeRows& rows = nodes_[node].rows;
  const bool has_every_row = rows.sampled.size() == gradients_.size();
  return {has_every_row ? nullptr : partition_.list_sampled_rows(rows).data(), rows.sampled.size(),
          gradients_.data()};
}

void LeafwiseGrower::build_histogram(NodeIndex node, Histogram* parent) {
  if (histogram_pool_.empty()) {
    histogram_pool_.emplace_back(builder_.get_bin_count());
    ++histogram_count_;
  }
  nodes_[node].histogram = std::move(histogram_pool_.back());
  histogram_pool_.pop_back();

  builder_.build_histogram(get_node_gradients(node), nodes_[node].histogram, parent);
}

void LeafwiseGrower::enqueue_best_split(NodeIndex node) {
  Node& leaf = nodes_[node];
  if (can_split(node)) {
    const NodeStatistics total = quantization_.unpack_statistics(leaf.total);
    leaf.node_split =
        leaf.histogram.empty()
            ? splitter_.find_best_split(get_node_gradients(node), quantization_, total, *random_)
            : splitter_.find_best_split(leaf.histogram, quantization_, total, *random_);
  }
  if (leaf.node_split.is_found())
    split_queue_.emplace(leaf.node_split.gain - leaf.node_split.penalty, -static_cast<std::int64_t>(node));
  if (!leaf.node_split.is_found() || !should_cache_histogram(node, count_active_histograms()))
    release_histogram(leaf.histogram);
}

void LeafwiseGrower::search_without_parent(NodeIndex node) {
  if (!can_split(node)) return;
  if (should_cache_histogram(node, count_active_histograms() + 1)) build_histogram(node, nullptr);
  enqueue_best_split(node);
}

PackedGradient LeafwiseGrower::sum_sampled_gradients(NodeRows& rows) {
  PackedGradient total{};
  for (const Row row : partition_.list_sampled_rows(rows)) total += gradients_[row];
  return total;
}

void LeafwiseGrower::release_histogram(Histogram& histogram) {
  if (!histogram.empty()) histogram_pool_.push_back(std::exchange(histogram, {}));
}

void LeafwiseGrower::trim_split_queue(std::size_t split_count) {
  while (split_queue_.size() > split_count)
    release_histogram(nodes_[-split_queue_.extract(split_queue_.begin()).value().second].histogram);
}

void LeafwiseGrower::split_best_leaf(Tree& tree) {
  context_.check_interrupt();
  trim_split_queue(options_.max_leaves - tree.get_leaf_count());
  const NodeIndex node = -split_queue_.extract(std::prev(split_queue_.end())).value().second;

  nodes_.resize(nodes_.size() + 2);
  Node& parent = nodes_[node];
  NodeSplit& split = parent.node_split;
  if (options_.row_fraction < 1)
    split = extend_split_to_all_bins(split, columns_.get_bins(split.rule.feature));
  const NodeIndex left = tree.split_leaf(node, columns_.make_rule(split));
  // An unsampled row may have a missing value although no sampled row has.
  if (options_.row_fraction < 1) split.rule.has_missing = true;
  PackedGradient left_total{};
  std::optional<std::size_t> left_count;
  if (!parent.histogram.empty()) {
    left_total = splitter_.sum_left_gradients(parent.histogram, split);
    left_count = left_total.hessian_and_rows & quantization_.get_row_mask();
  }
  auto [left_rows, right_rows] = partition_.split_node(parent.rows, split, left_count);
  if (!left_count) left_total = sum_sampled_gradients(left_rows);
  nodes_[left] = {left_rows, parent.depth + 1, left_total};
  nodes_[left + 1] = {right_rows, parent.depth + 1, parent.total - left_total};
  if (tree.get_leaf_count() < options_.max_leaves) search_children(node, left);
  release_histogram(nodes_[node].histogram);
}

void LeafwiseGrower::search_children(NodeIndex parent, NodeIndex left) {
  NodeIndex smaller = left;
  NodeIndex larger = left + 1;
  if (nodes_[smaller].rows.sampled.size() > nodes_[larger].rows.sampled.size()) std::swap(smaller, larger);
  if (can_split(larger) && !nodes_[parent].histogram.empty()) {
    nodes_[larger].histogram = std::exchange(nodes_[parent].histogram, {});
    build_histogram(smaller, &nodes_[larger].histogram);
    enqueue_best_split(smaller);
    enqueue_best_split(larger);
    return;
  }
  search_without_parent(smaller);
  search_without_parent(larger);
}

void LeafwiseGrower::apply_leaf_values(Tree& tree, const TrainingLoss& loss, std::uint32_t output,
                                       std::span<double> scores) {
  std::vector<std::pair<NodeRows, double>> steps;
  for (NodeIndex node = 0; node < tree.size(); ++node) {
    if (!tree.is_leaf(node)) continue;
    release_histogram(nodes_[node].histogram);
    const NodeStatistics leaf = quantization_.unpack_statistics(nodes_[node].total);
    NodeRows& rows = nodes_[node].rows;
    const NodeOutput step{
        output, loss.needs_line_search()
                    ? options_.learning_rate * loss.compute_optimal_step(partition_.list_sampled_rows(rows))
                    : options_.learning_rate * leaf.sum / (leaf.weight + options_.l2)};
    tree.set_outputs(node, {&step, 1}, rows.sampled.size());
    steps.emplace_back(rows, step.value);
  }
  partition_.add_to_scores(steps, scores);
}

}  // namespace foldwise::trees
