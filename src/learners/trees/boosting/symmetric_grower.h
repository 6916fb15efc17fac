// Grows one symmetric tree a round, with a value for every output in each leaf.
//
// The rules are chosen on the row sample, and the leaf values are computed from all training rows. With
// several outputs, the search uses a random projection of the gradients, so that its cost is that of one
// output: each tree separates a random half of the classes from the others.
#pragma once

#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/boosting/tree_grower.h"
#include "learners/trees/ensemble/bins.h"

namespace foldwise::trees {

// `columns` outlives the result.
[[nodiscard]] std::unique_ptr<TreeGrower> make_symmetric_grower(const BinnedColumns& columns,
                                                                std::size_t output_count,
                                                                const TreeOptions& options,
                                                                const FitContext& context);

}  // namespace foldwise::trees
