#include "learners/linear/grids.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foldwise::linear {

Variances::Variances(const Dataset& data, Scaling scaling) {
  weight =
      data.weights.empty() ? data.get_row_count() : std::reduce(data.weights.begin(), data.weights.end());
  std::vector<double> variances(data.schema.categorical_features.size(), 0.25);
  if (scaling == Scaling::standard) {
    variances.resize(data.schema.get_feature_count(), 1.0);
  } else {
    const FeatureSummary summary = summarize_features(data, make_indices(data.get_row_count()));
    for (const NumericSummary& number : summary.numeric_features) {
      if (!number.is_constant() && std::isnormal(number.scatter))
        variances.push_back(number.scatter / weight);
    }
  }
  if (variances.empty()) return;
  lowest = std::ranges::min(variances);
  highest = std::ranges::max(variances);
  total = std::reduce(variances.begin(), variances.end());
}

std::vector<ParameterValue> make_decade_grid(double lowest, double highest, std::size_t per_decade) {
  constexpr std::size_t max_values = 100;
  const auto compute_exponent = [](double value) {
    return std::isnan(value) ? 0 : std::clamp(std::log10(value), -300.0, 300.0);
  };
  const double first = std::floor(compute_exponent(lowest));
  const double last = std::max(first + 1, std::ceil(compute_exponent(highest)));
  return make_log_spaced_values(
      std::pow(10.0, first), std::pow(10.0, last),
      std::min(max_values, static_cast<std::size_t>(last - first) * per_decade + 1));
}

Parameter make_alpha_parameter(std::string help, double default_value) {
  return {.name = "alpha",
          .help = std::move(help),
          .default_value = default_value,
          .number_kind = NumberKind::real,
          .simpler_direction = SimplerDirection::higher};
}

}  // namespace foldwise::linear
