#include "inference/distributions.h"

#include <algorithm>
#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/rows.h"

namespace foldwise {

double compute_standard_deviation(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.size() < 2) return missing;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double scatter = 0;
  for (const double value : values) scatter += (value - mean) * (value - mean);
  return std::sqrt(scatter / (count - 1));
}

double compute_student_quantile(double probability, double degrees_of_freedom) {
  return boost::math::quantile(boost::math::students_t(degrees_of_freedom), probability);
}

double compute_chi_squared_quantile(double probability, double degrees_of_freedom) {
  return boost::math::quantile(boost::math::chi_squared(degrees_of_freedom), probability);
}

double compute_skewed_quantile(double skewness) {
  // Wilson and Hilferty's cube, expanded so that it holds at zero skewness too.
  constexpr double z = 1.959963984540054;
  const double skew = std::clamp(skewness, -2.0, 2.0);
  const double slope = z / 6 - skew / 36;
  const double step = skew * slope;
  return 2 * slope * (3 + 3 * step + step * step);
}

double compute_return_level(std::vector<double> values, double period) {
  std::ranges::sort(values, std::greater());
  const std::size_t tail_size = std::max<std::size_t>(2, values.size() / 4);
  const double threshold = values[tail_size];
  double mean_excess = 0;
  double weighted_excess = 0;
  for (std::size_t rank = 0; rank < tail_size; ++rank) {
    const double term = (values[rank] - threshold) / tail_size;
    mean_excess += term;
    weighted_excess += term * rank / (tail_size - 1);
  }
  if (mean_excess <= 0) return threshold;
  // From a shape of 1 the distribution has no mean.
  const double shape =
      std::clamp(2 - mean_excess / std::max(0.0, mean_excess - 2 * weighted_excess), -0.3, 0.9);
  const double log_period = std::log(tail_size * period);
  const double growth = shape == 0 ? log_period : std::expm1(shape * log_period) / shape;
  return threshold + mean_excess * (1 - shape) * growth;
}

}  // namespace foldwise
