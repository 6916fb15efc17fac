// The step to which a column's values were rounded, even if they were scaled afterwards.
#pragma once

#include <vector>

namespace foldwise {

// The largest step of which the gaps between distinct `values` are multiples. Zero for unrounded values and
// for a constant. NaN values are ignored.
[[nodiscard]] double estimate_resolution(std::vector<double> values);

}  // namespace foldwise
