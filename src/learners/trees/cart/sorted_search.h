// Finds the best splits of several features at once, by sorting the node's rows with a sorting network.
//
// A sort key has 32 bits: a row's rank, followed by a payload. For classes with integer weights, the
// payload is the row's label, so scoring reads nothing else. Otherwise it is the row's position.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "learners/trees/cart/split_kernels.h"

namespace foldwise::trees {

// The features that one call sorts.
inline constexpr std::size_t sort_width = 4;
// The most classes in a node that is sorted.
inline constexpr std::size_t max_sorted_classes = 32;

struct RankBlock {
  // Feature i of a dataset row has the rank ranks[i][row * stride]. Unused elements must be readable too.
  std::array<const std::uint32_t*, sort_width> ranks;
  std::size_t stride = 1;
  std::size_t feature_count = 0;
  // Null, or for each feature a rank that is sorted before all others.
  const std::uint32_t* leading_ranks = nullptr;
};

struct RankSplit {
  double score = invalid_score;
  // The ranks on either side of the threshold, the lowest of those that tie. With RankBlock::leading_ranks,
  // the leading rank is reported as zero, and the others are one higher.
  std::uint32_t last_rank = 0;
  std::uint32_t next_rank = 0;
};
using RankSplits = std::array<RankSplit, sort_width>;

// Whether the payload is the row's label.
[[nodiscard]] inline bool sorts_labels(const NodeSample& node) { return node.weight_bit_count > 0; }

[[nodiscard]] inline int get_payload_bit_count(const NodeSample& node) {
  return sorts_labels(node) ? node.label_bit_count : std::bit_width(node.rows.size());
}

// The highest rank count that search_sorted_ranks supports in `node`. Zero if it does not support the node.
[[nodiscard]] inline std::size_t get_max_sortable_ranks(const NodeSample& node) {
  // Beyond this, the keys and the sums far exceed the second-level cache.
  constexpr std::size_t max_values = 1 << 17;
  const std::size_t value_count = node.rows.size() * (sorts_labels(node) ? 1 : node.channels.size());
  if (node.value_channel_count > max_sorted_classes || value_count > max_values) return 0;
  // The highest rank is that of the padding.
  return (std::size_t{1} << (32 - get_payload_bit_count(node))) - 1;
}

// Call it for each node, before search_sorted_ranks.
void prepare_sorted_search(const NodeSample& node, SplitWorkspace& workspace);

// Raises `max_score` to the best score. A split that does not tie with `max_score` may be reported without
// its ranks, or as invalid.
void search_sorted_ranks(const NodeSample& node, const RankBlock& block, double& max_score,
                         RankSplits& splits, SplitWorkspace& workspace);

}  // namespace foldwise::trees
