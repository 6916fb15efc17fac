// The limits on a tree's size that several learners declare, and how they enter the cost models.
#pragma once

#include "learners/learner.h"

namespace foldwise::trees {

[[nodiscard]] Parameter make_max_leaf_nodes_parameter(ParameterValue default_value);
[[nodiscard]] Parameter make_max_depth_parameter();
[[nodiscard]] Parameter make_min_samples_leaf_parameter(double default_value);

// The approximate leaf count of a tree on `row_count` rows, under `params` and `max_leaves`.
[[nodiscard]] double estimate_leaf_count(double row_count, const Params& params, std::size_t max_leaves);
// The approximate path length of a row in a tree with `leaf_count` leaves.
[[nodiscard]] double estimate_depth(double leaf_count);

}  // namespace foldwise::trees
