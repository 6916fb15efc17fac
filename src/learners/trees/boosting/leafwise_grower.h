// Leaf-wise (best-first) tree growth. Only the smaller child's histogram is built from rows: its sibling's
// comes from histogram subtraction. A node whose histogram would not be cached is searched without one.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/histogram_splitter.h"
#include "learners/trees/boosting/row_partition.h"
#include "learners/trees/boosting/tree_grower.h"

namespace foldwise::trees {

class LeafwiseGrower final : public TreeGrower {
 public:
  // `columns` outlives this.
  LeafwiseGrower(const BinnedColumns& columns, const TreeOptions& options, const FitContext& context);

  // A round has a tree for each output, all fitted to the predictions from before the round.
  void grow_round(TrainingLoss& loss, Random& random, MatrixView scores, BoostedTrees& trees) override;

 private:
  struct Node {
    NodeRows rows;
    std::size_t depth = 0;
    PackedGradient total{};
    NodeSplit node_split;
    // Empty unless the node is queued for splitting and should_cache_histogram holds.
    Histogram histogram;
  };

  // Writes `gradients_` and `quantization_`, and returns the total of all rows.
  [[nodiscard]] PackedGradient quantize_gradients(const TrainingLoss& loss, std::uint32_t output);
  // Returns the root with the gradient total of its sampled rows, given that of all rows.
  [[nodiscard]] Node sample_root(const PackedGradient& total);
  [[nodiscard]] bool can_split(NodeIndex node) const;
  // Whether `node` should hold a histogram when `active_count` histograms are in use, its own included.
  [[nodiscard]] bool should_cache_histogram(NodeIndex node, std::size_t active_count) const;
  [[nodiscard]] std::size_t count_active_histograms() const {
    return histogram_count_ - histogram_pool_.size();
  }
  [[nodiscard]] RowGradients get_node_gradients(NodeIndex node);
  // Builds the node's histogram from its rows, and subtracts it from `parent` unless that is null.
  void build_histogram(NodeIndex node, Histogram* parent);
  // Finds the node's best split from its histogram, or else from its rows, and enqueues it if there is one.
  void enqueue_best_split(NodeIndex node);
  // Enqueues the best split of a node that inherits no histogram from its parent.
  void search_without_parent(NodeIndex node);
  [[nodiscard]] PackedGradient sum_sampled_gradients(NodeRows& rows);
  void release_histogram(Histogram& histogram);
  // Dequeues all but the `split_count` best leaves. The others can never be split, so their histograms are
  // reused while they are in the cache.
  void trim_split_queue(std::size_t split_count);
  void split_best_leaf(Tree& tree);
  void search_children(NodeIndex parent, NodeIndex left);
  void apply_leaf_values(Tree& tree, const TrainingLoss& loss, std::uint32_t output,
                         std::span<double> scores);

  const BinnedColumns& columns_;
  TreeOptions options_;
  FitContext context_;
  HistogramBuilder builder_;
  HistogramSplitter splitter_;
  GradientQuantization quantization_;
  // That of each output's previous tree.
  std::vector<GradientQuantization> previous_quantizations_;
  Buffer<PackedGradient> gradients_;
  // That of the current round.
  Random* random_ = nullptr;
  RowPartition partition_;
  std::vector<Node> nodes_;
  // (gain, -node index), so that ties go to the earlier node. The last is split next.
  std::set<std::pair<double, std::int64_t>> split_queue_;
  std::vector<Histogram> histogram_pool_;
  std::size_t histogram_count_ = 0;
};

}  // namespace foldwise::trees
