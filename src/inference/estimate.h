// The score to expect of a model on new rows.
#pragma once

#include <optional>

#include "inference/interval.h"

namespace foldwise {

struct Estimate {
  // The selection bias that was subtracted from the held-out score.
  double optimism = 0;
  double value = missing;
  // 95%. Absent when there are too few clusters to give one.
  std::optional<Interval> interval;
  // See compute_chance_score. It is not saved with a model.
  double chance_score = missing;
};

// For a candidate that was not selected from among others. The value is the metric over all clusters
// together, unless it needs whole splits: then it is `mean_score`, the mean over splits.
[[nodiscard]] Estimate estimate_score(const ConfiguredMetric& configured_metric, ConstMatrixView cluster_sums,
                                      double mean_score, const SamplingDesign& design);

// The estimate for the same candidate after it was selected as the best. The optimism is as uncertain as it
// is large, so it also adds to each side of the interval, in quadrature.
[[nodiscard]] Estimate subtract_optimism(const Metric& metric, Estimate estimate, double optimism);

// The distance from the value to the interval's worse end. Zero without an interval.
[[nodiscard]] double get_margin_of_error(const Metric& metric, const Estimate& estimate);

// False if the interval reaches the chance score.
[[nodiscard]] bool exceeds_chance(const Metric& metric, const Estimate& estimate);

}  // namespace foldwise
