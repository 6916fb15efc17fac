#include "learners/trees/size_parameters.h"

#include <algorithm>
#include <cmath>

namespace foldwise::trees {

Parameter make_max_leaf_nodes_parameter(ParameterValue default_value) {
  return {.name = "max_leaf_nodes",
          .help = "The maximum number of leaves. The leaf with the highest gain is split first.",
          .default_value = std::move(default_value),
          .number_kind = NumberKind::integer,
          .min_value = 2,
          .keywords = {"none"},
          .simpler_direction = SimplerDirection::lower};
}

Parameter make_max_depth_parameter() {
  return {.name = "max_depth",
          .help = "The maximum number of splits between the root and a leaf.",
          .default_value = "none",
          .number_kind = NumberKind::integer,
          .min_value = 1,
          .keywords = {"none"},
          .simpler_direction = SimplerDirection::lower};
}

Parameter make_min_samples_leaf_parameter(double default_value) {
  return {.name = "min_samples_leaf",
          .help = "The minimum number of training rows in a leaf, whatever their weights.",
          .default_value = default_value,
          .number_kind = NumberKind::integer,
          .min_value = 1,
          .simpler_direction = SimplerDirection::higher};
}

double estimate_leaf_count(double row_count, const Params& params, std::size_t max_leaves) {
  const double by_depth = std::exp2(std::min<std::size_t>(params.get_count("max_depth"), 60));
  const double by_rows = row_count / (1.5 * params.get_number("min_samples_leaf"));
  return std::max(1.0, std::min({by_depth, by_rows, static_cast<double>(max_leaves)}));
}

// The factor 1.3 accounts for unbalanced trees.
double estimate_depth(double leaf_count) { return 1.3 * std::log2(leaf_count + 1); }

}  // namespace foldwise::trees
