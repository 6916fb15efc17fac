// Vector kernels that score a node's candidate splits exactly.
//
// A feature can be searched on a histogram with a bin for each distinct value. A tiny node, or one threshold
// for each feature, is searched a block of features at a time, one in each lane: every row is compared with
// every threshold, which needs no sorting and no branches. sorted_search.h has the third method.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "learners/trees/cart/node_sample.h"

namespace foldwise::trees {

// The score of a split that violates a constraint.
inline constexpr double invalid_score = -std::numeric_limits<double>::infinity();

// The features in a block, and the maximum lane count of a kernel.
inline constexpr std::size_t block_width = 8;
using BlockValues = std::array<double, block_width>;

// Scratch memory for one thread.
class SplitWorkspace {
 public:
  // Returns a zeroed histogram with a row for each channel. score_histogram zeroes it again.
  [[nodiscard]] MatrixView prepare_histogram(const NodeSample& node, std::size_t bin_count) {
    const std::size_t stride = divide_round_up(bin_count, block_width) * block_width;
    if (histogram_.size() < stride * node.channels.size())
      histogram_.resize(stride * node.channels.size(), 0.0);
    return {histogram_.data(), node.channels.size(), bin_count, stride};
  }

  // Returns at least `size` elements of `buffer`, which keep their values. New elements are zero.
  template <class T>
  [[nodiscard]] static T* reserve_elements(Buffer<T>& buffer, std::size_t size) {
    if (buffer.size() < size) buffer.resize(size, T{});
    return buffer.data();
  }

  Buffer<double> scores;
  Buffer<float> rounded_scores;
  Buffer<double> left_sums;
  // Two amounts for each position: see prepare_sorted_search.
  Buffer<double> pairs;
  Buffer<std::uint32_t> bins;
  // One bit for each rank. Zero between calls.
  Buffer<std::uint64_t> bitmap;
  Buffer<std::uint32_t> word_offsets;

 private:
  Buffer<double> histogram_;
};

struct BinSplit {
  double score = invalid_score;
  // The last bin that goes left: the lowest of those that tie.
  std::uint32_t last_bin = 0;
};

// The best split between the bins of `histogram`. Its bin is found only if it scores at least `min_score`.
[[nodiscard]] BinSplit score_histogram(const NodeSample& node, MatrixView histogram, double min_score,
                                       SplitWorkspace& workspace);

// The same with a bin for each rank. The row at position i has the rank ranks[indices[i]] < rank_count.
[[nodiscard]] BinSplit search_ranks(const NodeSample& node, const std::uint32_t* ranks, const Row* indices,
                                    std::size_t rank_count, double min_score, SplitWorkspace& workspace);

// Both ends are included.
struct RankRange {
  std::uint32_t lowest;
  std::uint32_t highest;
};

// The range of the ranks below `missing_rank`. If there are none, `lowest` is `missing_rank`.
[[nodiscard]] RankRange find_rank_range(std::span<const std::uint32_t> ranks, std::uint32_t missing_rank);
// The score of the split that sends `right_ranks` right, which may be empty. `ranks` are indexed by position.
[[nodiscard]] double score_rank_split(const NodeSample& node, std::span<const std::uint32_t> ranks,
                                      RankRange right_ranks, SplitWorkspace& workspace);

// The values of up to block_width features.
struct FeatureBlock {
  // block_width values for each row of the node, and then three more rows of padding. Aligned.
  const double* values = nullptr;
  std::size_t feature_count = 0;
};

struct BlockSplits {
  alignas(64) BlockValues scores;
  // A value goes left if it is at most the threshold.
  alignas(64) BlockValues thresholds;
};

// Each feature's best split, with the lowest of the values that tie as its threshold. NaN goes right.
void search_block(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                  SplitWorkspace& workspace);
// Scores each feature at splits.thresholds.
void score_block(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                 SplitWorkspace& workspace);
// Each feature's range, ignoring NaN.
void find_block_ranges(const FeatureBlock& block, std::size_t row_count, BlockValues& lowest,
                       BlockValues& highest);

}  // namespace foldwise::trees
