#pragma once

#include <memory>

#include "learners/learner.h"
#include "learners/trees/cart/incremental_tree.h"

namespace foldwise::trees {

// One training set's tree, under any size limits.
struct SingleTreeFit {
  // `data` and `columns`, which covers `rows`, must outlive this.
  SingleTreeFit(const Dataset& data, const FeatureColumns& columns, Rows rows, const Params& params,
                const FitContext& context);

  [[nodiscard]] std::size_t get_size_in_bytes() const {
    return training.get_size_in_bytes() + tree.get_size_in_bytes();
  }

  TreeTrainingSet training;
  IncrementalTree tree;
};

// Scores all size limits from one IncrementalTree per split.
[[nodiscard]] std::unique_ptr<Sweep> make_tree_sweep(const Dataset& data, const SplitPlan& plan,
                                                     const FitContext& context);

}  // namespace foldwise::trees
