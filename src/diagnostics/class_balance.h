#pragma once

#include <vector>

#include "data/dataset.h"
#include "diagnostics/finding.h"
#include "metrics/metric.h"

namespace foldwise {

// Reports `imbalance` when one class outweighs another many times, and `rare_class` when a class has too few
// rows to be learned or scored. `metric` is the primary metric. `has_threshold` says that the user set the
// decision threshold or the costs. An imbalance is reported only if an option would address it.
[[nodiscard]] std::vector<Finding> check_class_balance(const Dataset& data, const Metric& metric,
                                                       bool has_threshold);

}  // namespace foldwise
