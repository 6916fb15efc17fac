// Detects a target that was computed from one column, or a column computed from the target.
//
// A numeric target is then monotone in the column, up to rounding. Classes are a relabelling of the column,
// or intervals of it. Classes that are separated by a wide margin are not: that is an easy problem.
#pragma once

#include <span>

#include "data/schema.h"

namespace foldwise {

// `values` are a numeric column's, or the codes of a category. `targets` are numbers or class indices, for
// the same rows in random order. Rows whose value is NaN are skipped.
[[nodiscard]] bool is_exact_function(std::span<const double> values, bool is_category,
                                     std::span<const double> targets, Task task);

}  // namespace foldwise
