// ROC AUC and average precision, as sums over rows.
//
// Neither is a mean of losses, but to first order each is the weighted mean of a pseudo-value for each row:
//   pseudo_i = score + W * d(score) / d(w_i),  where W is the split's weight.
// For AUC that is DeLong's placement value, rescaled. The mean over the whole split is the score exactly, and
// the means over clusters carry its sampling error. With more than two classes, each is ranked against the
// rest and the classes that occur count equally.
#pragma once

#include <vector>

#include "metrics/metric_statistic.h"

namespace foldwise {

// One pseudo-value per row of a whole split; empty if the split lacks the classes that the score needs.
[[nodiscard]] std::vector<double> compute_pseudo_values(MetricStatistic statistic,
                                                        const MetricContext& metric_context,
                                                        const LabeledPredictions& rows);

// Average precision counts each positive row in the precision at its own rank, which biases small samples
// upward. This leaves the row out, and so estimates the score on unlimited rows. NaN where the score is not
// defined.
[[nodiscard]] double compute_debiased_average_precision(const MetricContext& metric_context,
                                                        const LabeledPredictions& rows);

}  // namespace foldwise
