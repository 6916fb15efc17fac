// Finds the best Gini split of a large node with two classes, without sorting most of its rows.
//
// Each feature gets a histogram of 256 coarse bins. The splits between bins give a lower bound on the best
// score. The score is convex in the left child's two class weights, so the splits inside a bin score no more
// than the corners of the rectangle that those weights span. Only the rows of the bins that can reach the
// lower bound are sorted, so the result is exact.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/cart/coarse_kernels.h"

namespace foldwise::trees {

class CoarseSearch {
 public:
  // `training` must outlive this.
  explicit CoarseSearch(const TreeTrainingSet& training) : training_(training) {}

  [[nodiscard]] bool accepts_node(const NodeSample& node) const;
  // As search_sorted_ranks, for the `features` of `block`. Returns false, and leaves `max_score` unchanged,
  // if the bounds exclude too few rows.
  [[nodiscard]] bool search_block(const NodeSample& node,
                                  const std::array<std::uint32_t, sort_width>& features,
                                  const RankBlock& block, double& max_score, RankSplits& splits);
  // As FeatureColumns::partition_by_rank with missing values on the right, for the node's best split. It is
  // faster if that came from the last search_block since clear_block.
  std::size_t partition_node(std::size_t feature, std::uint32_t last_rank, std::span<Row> rows, Row* scratch);
  void clear_block() { block_size_ = 0; }

 private:
  // The rank in the high half, and the position in the low half.
  using Key = std::uint64_t;

  [[nodiscard]] std::uint64_t get_bin_scale(std::size_t feature) const;
  // Indexed by dataset row. Computed on first use.
  [[nodiscard]] const std::uint8_t* get_bins(std::size_t feature);
  void build_histograms(const NodeSample& node, const std::array<std::uint32_t, sort_width>& features);
  [[nodiscard]] RankSplit scan_keys(const NodeSample& node, std::size_t index,
                                    std::span<const Key> keys) const;

  const TreeTrainingSet& training_;
  std::vector<Buffer<std::uint8_t>> bins_by_feature_;
  // sort_width bins for each position in the node.
  Buffer<std::uint8_t> node_bins_;
  std::array<CoarseHistogram, sort_width> histograms_;
  Buffer<Row> positions_;
  // The last block's features, and the rows of each one's candidate bins.
  std::size_t block_size_ = 0;
  std::array<std::uint32_t, sort_width> block_features_;
  std::array<std::size_t, sort_width + 1> key_offsets_{};
  Buffer<Key> keys_;
  Buffer<Key> sort_scratch_;
  Buffer<std::uint8_t> goes_left_;
};

}  // namespace foldwise::trees
