#pragma once

#include <vector>

#include "foldwise/types.h"

namespace foldwise {

// The sample standard deviation of the values that are not NaN. NaN if they are fewer than two.
[[nodiscard]] double compute_standard_deviation(std::vector<double> values);

[[nodiscard]] double compute_student_quantile(double probability, double degrees_of_freedom);
[[nodiscard]] double compute_chi_squared_quantile(double probability, double degrees_of_freedom);

// The 97.5% quantile of a gamma distribution with mean 0, variance 1 and this skewness, which is clamped to
// that of an exponential distribution, ±2. It is 1.96 for no skewness.
[[nodiscard]] double compute_skewed_quantile(double skewness);

// The value that is exceeded once in `period` samples of this size, from a generalised Pareto distribution
// fitted to the largest quarter of `values` by probability-weighted moments. Needs three values or more.
[[nodiscard]] double compute_return_level(std::vector<double> values, double period);

}  // namespace foldwise
