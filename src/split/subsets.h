// Nested subsets of each split's training rows: the plans behind a learning curve.
//
// A partition's rows are put in one order, and each split takes the first of its own training rows. Every
// prefix of that order is random and stratified and keeps groups whole; under a time plan it holds the most
// recent rows. The partition's blocks are divided wherever some subset ends, so a subset is again a few
// ranges of blocks, and a sweep shares work between sizes as it does between folds.
//
// Leave-one-out would need a split for each row and size. It takes one subset for each size instead: a row
// inside it is left out in turn, with the fast leave-one-out algorithms, and one fit predicts all the others.
#pragma once

#include <span>
#include <vector>

#include "split/folds.h"

namespace foldwise {

struct SubsetPlan {
  struct SplitSource {
    // Index into `fractions`.
    std::size_t size_index = 0;
    // Split index in the original plan. Zero under leave-one-out, which is scored as one split.
    std::size_t split = 0;
  };

  SplitPlan plan;
  // One for each of `plan`'s splits.
  std::vector<SplitSource> sources;
};

struct TrainingSubsets {
  // For each fraction, the mean size of its training sets.
  std::vector<double> mean_row_counts;
  // At each size, their splits together hold out exactly what the original plan does.
  std::vector<SubsetPlan> plans;
};

// The block of each of a table's rows, or no_block.
[[nodiscard]] Labels make_block_labels(const Partition& partition, std::size_t row_count);

// A bound on the memory of their plans, in which each split names a range in each fold that it trains on.
[[nodiscard]] double estimate_subset_bytes(const SplitPlan& plan, std::size_t size_count);

// `fractions` ascend. `times` is empty unless the plan is by time.
[[nodiscard]] TrainingSubsets make_nested_subsets(const SplitPlan& plan, const FoldConstraints& constraints,
                                                  std::span<const double> times,
                                                  std::span<const double> fractions);

}  // namespace foldwise
