// Default penalties, which follow the size of the table and the scale of its columns.
#pragma once

#include <vector>

#include "learners/learner.h"

namespace foldwise::linear {

// The variances of the columns that vary, as the run's scaling leaves them. A categorical feature counts as
// one of 1/4.
struct Variances {
  double lowest = 1;
  double highest = 1;
  double total = 1;
  // Total weight of the rows.
  double weight = 0;

  Variances(const Dataset& data, Scaling scaling);
};

// `per_decade` values for each power of ten, from the power below `lowest` to the one above `highest`.
[[nodiscard]] std::vector<ParameterValue> make_decade_grid(double lowest, double highest,
                                                           std::size_t per_decade);

[[nodiscard]] Parameter make_alpha_parameter(std::string help, double default_value);

}  // namespace foldwise::linear
