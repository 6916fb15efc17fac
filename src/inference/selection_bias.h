// The best of many scores is optimistically biased. Bootstrap bias-corrected cross-validation (Tsamardinos,
// Greasidou and Borboudakis 2018) measures that selection bias without a refit: resample the clusters, select
// a candidate in bag, and score it out of bag. The overall best candidate was selected on the out-of-bag
// clusters too, so its advantage there over the resample's selection is its optimism.
#pragma once

#include <cstdint>
#include <span>

#include "metrics/cluster_scores.h"

namespace foldwise {

// A finished selection.
struct Selection {
  // The cluster sums of every candidate that was eligible, simplest first.
  std::span<const ConstMatrixView> candidate_sums;
  std::size_t best_index = 0;
  // The selection rule: the first candidate whose score is within `tolerance` of the best.
  double tolerance = 0;
};

// Never negative. Zero if there are too few clusters to resample.
[[nodiscard]] double estimate_optimism(const ConfiguredMetric& configured_metric, const Selection& selection,
                                       std::uint64_t seed);

}  // namespace foldwise
