// The quantile function of a weighted sample, in constant size. Its knots are evenly spaced in the logit of
// the probability, so that the tails, which intervals read, are resolved down to single observations.
#pragma once

#include <span>
#include <vector>

#include "core/record.h"

namespace foldwise {

class QuantileTable {
 public:
  // `values` are finite, and there is at least one.
  [[nodiscard]] static QuantileTable fit(std::span<const double> values, std::span<const double> weights);
  // Throws InputError for a record that is damaged.
  [[nodiscard]] static QuantileTable load(const Record& record);
  [[nodiscard]] Record to_record() const;

  // Beyond get_min_probability() from either end, it is the sample's minimum or maximum.
  [[nodiscard]] double get_quantile(double probability) const;
  [[nodiscard]] double get_min_probability() const { return min_probability_; }

 private:
  double min_probability_ = 0.25;
  std::vector<double> quantiles_ = {0, 0};
};

// Where a value lies among ascending knots: `fraction` of the way from knot `lower` to knot `upper`.
struct KnotPosition {
  std::size_t lower = 0;
  std::size_t upper = 0;
  double fraction = 0;

  [[nodiscard]] double interpolate(std::span<const double> values) const;
};

// A value outside the knots is at the nearest one. `knots` is not empty.
[[nodiscard]] KnotPosition locate_among_knots(std::span<const double> knots, double value);

// Divides `sorted_values` into at most `bin_count` runs of about equal size, without separating equal values.
// Returns each run's end.
[[nodiscard]] std::vector<std::size_t> find_quantile_bin_ends(std::span<const double> sorted_values,
                                                              std::size_t bin_count);

// Throws InputError unless every number of the field is finite.
[[nodiscard]] const std::vector<double>& get_finite_numbers(const Record& record, std::string_view name);

}  // namespace foldwise
