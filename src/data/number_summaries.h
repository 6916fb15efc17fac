// The vector kernel behind summarize_features.
#pragma once

#include <span>

#include "data/summary.h"

namespace foldwise {

// Merges these rows into a summary for each numeric feature.
void add_numeric_summaries(const Dataset& data, Rows rows, std::span<NumericSummary> summaries);

}  // namespace foldwise
