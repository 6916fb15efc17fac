// Average precision on unlimited new rows, from out-of-fold predictions.
//
// The mean of the splits' scores is too high: with one positive row in a split, a random ranking of 20 rows
// scores 0.18 and not 0.05. So the splits of each repeat are merged into one ranking. Their models need not
// share a scale, so rows are ordered first by their rank within their own split, and only then by their
// predictions. The merged ranking is scored by compute_debiased_average_precision.
#pragma once

#include "inference/estimate.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

// False for other metrics, and where each split has so many rows of each class that the bias is negligible.
[[nodiscard]] bool needs_merged_ranking(const ConfiguredMetric& configured_metric, const SplitPlan& plan,
                                        const SamplingDesign& design);

[[nodiscard]] Estimate estimate_average_precision(const ConfiguredMetric& configured_metric,
                                                  const Dataset& data, const SplitPlan& plan,
                                                  const SplitPredictions& predictions,
                                                  const SamplingDesign& design);

}  // namespace foldwise
