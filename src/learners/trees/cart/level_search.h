// Finds the best split of a categorical feature, which is a subset of its levels.
//
// For regression or two classes, the optimal subset is a prefix of the levels sorted by mean response
// (Fisher, 1958). More classes have no such order, so the levels are sorted by the fraction of each of the
// highest-weight classes in turn.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "learners/trees/cart/split_kernels.h"

namespace foldwise::trees {

struct LevelSplit {
  double score = invalid_score;
  // What the feature's many levels would gain by chance: see compute_cardinality_penalty.
  double penalty = 0;
};

class LevelSearch {
 public:
  // `training` must outlive this.
  explicit LevelSearch(const TreeTrainingSet& training) : training_(training) {}

  // Writes the levels that go left to `left_levels`, in any order. Rare levels go right, as unseen ones do.
  // If the node has none, the right child is the one with more weight.
  LevelSplit search_levels(const NodeSample& node, std::size_t category, SplitWorkspace& workspace,
                           std::vector<std::int32_t>& left_levels);
  // The distinct levels of `rows`, with the rare ones pooled, until the next call.
  const std::vector<std::int32_t>& list_levels(Rows rows, std::size_t category);

 private:
  // The channels by whose fraction of the weight the levels are sorted in turn.
  void choose_orderings(const NodeSample& node);
  void write_left_levels(const NodeSample& node, std::size_t category, std::size_t left_count,
                         std::vector<std::int32_t>& left_levels) const;

  const TreeTrainingSet& training_;
  std::vector<std::int32_t> levels_;
  // One more than each level's index in `levels_`. Zero between calls.
  std::vector<std::uint32_t> slot_by_level_;
  // For each position in the node, an index into `levels_`.
  std::vector<std::uint32_t> level_indices_;
  // Levels by channels, and each level's weight.
  std::vector<double> sums_;
  std::vector<double> weights_;
  std::vector<std::uint32_t> orderings_;
  // (mean response, index into `levels_`) pairs.
  std::vector<std::pair<double, std::uint32_t>> order_;
};

}  // namespace foldwise::trees
