// Detects a target that is an exact sum of a few columns, or an exact product or ratio, which is a sum of
// logarithms.
//
// Forward selection adds the column that most reduces the residual, and stops when the residual is zero or no
// column reduces it. Selected columns whose final coefficient is zero are dropped.
#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"

namespace foldwise {

struct SumTerm {
  std::string column;
  double coefficient = 0;
};

// In the table's order; a constant may be added to them. Empty if there is no such sum on these rows.
[[nodiscard]] std::vector<SumTerm> find_exact_sum(const Dataset& data, Rows rows);

// The same for a product: each coefficient is an integer exponent, and a constant may multiply the terms.
[[nodiscard]] std::vector<SumTerm> find_exact_product(const Dataset& data, Rows rows);

}  // namespace foldwise
