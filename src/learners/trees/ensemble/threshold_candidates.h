// Vectorized threshold search on a binned numeric feature, for one output.
//
// The left-child statistics of all of a node's thresholds are listed, and then scored together. A branch on
// each improvement would often be mispredicted on noisy data.
#pragma once

#include <array>
#include <cstdint>

#include "learners/trees/splitting/node_split.h"

namespace foldwise::trees {

// For each candidate bin, in any order: the statistics of the node's rows in that bin and below.
struct ThresholdCandidates {
  static constexpr std::size_t max_bins = 1024;
  static constexpr std::size_t max_lanes = 8;
  // Kernels read and write whole vectors.
  using AlignedArray = std::array<double, max_bins + max_lanes>;

  alignas(64) AlignedArray bins{};
  alignas(64) AlignedArray row_counts{};
  alignas(64) AlignedArray weights{};
  alignas(64) AlignedArray sums{};
  // With missing values on the right, and on the left.
  alignas(64) std::array<AlignedArray, 2> scores{};
  std::size_t count = 0;
  NodeStatistics missing;

  // A per-thread scratch instance, because the struct is too large to initialize for every node.
  [[nodiscard]] static ThresholdCandidates& get_thread_local();
};

// Replaces `best` if `candidates` contains a better split.
void search_binned_thresholds(ThresholdCandidates& candidates, std::uint32_t missing_bin,
                              std::uint32_t feature, SplitEvaluator& evaluator, NodeSplit& best);

}  // namespace foldwise::trees
