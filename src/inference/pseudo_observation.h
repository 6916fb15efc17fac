// The pseudo-cluster that an interval adds to a sample, to represent outcomes that the sample may lack.
//
//   Metric                 Towards the worse end                      Towards the better end
//   of predicted classes   the one wrong label that costs the most    the one right label that gains the most
//   of a ranking           a row of the rarest class, ranked last     the same row, ranked first
//   a loss                 a loss from the tail of cluster losses     nothing
#pragma once

#include <vector>

#include "inference/sampling_design.h"

namespace foldwise {

// Sums laid out as a row of `cluster_sums`, which has three scored clusters or more. All zero for no
// observation.
[[nodiscard]] std::vector<double> make_pseudo_observation(const ConfiguredMetric& configured_metric,
                                                          ConstMatrixView cluster_sums,
                                                          const SamplingDesign& design, bool is_worse_end);

}  // namespace foldwise
