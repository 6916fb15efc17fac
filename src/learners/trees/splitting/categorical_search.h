// Finds the best split of a categorical feature, which is a subset of its levels.
//
// The optimal subset is a prefix of the levels sorted by mean response (Fisher, 1958).
//
// The best subset of many levels has a large gain even on noise, which biases selection towards
// high-cardinality features. A few levels overfit about as much as a numeric feature's thresholds; each
// further level is penalised by its expected gain on noise.
#pragma once

#include "learners/trees/splitting/feature_histogram.h"

namespace foldwise::trees {

struct CategoricalSearch {
  std::uint32_t feature = 0;
  // Occupied bins of the histogram, ascending. The node's other rows go right, as unseen levels do. If there
  // are no other rows, the right child is the one with more weight.
  std::span<const std::uint32_t> levels;
  // Added to each level's weight, which keeps low-weight levels away from the ends of the sorted order.
  double smoothing = 0;
  // The expected gain of one extra leaf on a random subset of rows.
  double null_gain = 0;
};

[[nodiscard]] double compute_cardinality_penalty(std::size_t level_count, double null_gain);

// Replaces `best` if the feature has a better split. `empty_side` is an accumulator with no rows.
void search_categorical_split(const FeatureHistogram& histogram, const CategoricalSearch& search,
                              const ScalarAccumulator& empty_side, SplitEvaluator& evaluator,
                              NodeSplit& best);

}  // namespace foldwise::trees
