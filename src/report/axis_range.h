#pragma once

#include <vector>

#include "inference/distributions.h"

namespace foldwise {

// A non-empty axis range for `values`, ignoring non-finite ones. Extreme outliers, such as the scores of
// diverged models, are excluded so that they do not compress the other values.
[[nodiscard]] Interval compute_axis_range(std::vector<double> values);

}  // namespace foldwise
