#include "conformal/quantile_table.h"

#include <algorithm>
#include <cmath>

#include "core/sorting.h"

namespace foldwise {
namespace {

constexpr std::size_t quantile_knot_count = 65;

double compute_logit(double probability) { return std::log(probability / (1 - probability)); }

}  // namespace

QuantileTable QuantileTable::fit(std::span<const double> values, std::span<const double> weights) {
  const std::vector<Row> order = argsort(values);
  const std::vector<double> sorted_values = gather_elements(values, order);
  const double total_weight = std::ranges::fold_left(weights, 0.0, std::plus());
  // Each value stands at the middle of its own probability mass.
  std::vector<double> probabilities;
  double cumulative_weight = 0;
  for (const Row index : order) {
    probabilities.push_back((cumulative_weight + weights[index] / 2) / total_weight);
    cumulative_weight += weights[index];
  }

  QuantileTable table;
  table.min_probability_ = 0.5 / std::max(values.size(), 2UZ);
  table.quantiles_.resize(quantile_knot_count);
  for (std::size_t knot = 0; knot < quantile_knot_count; ++knot) {
    const double logit = compute_logit(table.min_probability_) * (1 - 2.0 * knot / (quantile_knot_count - 1));
    table.quantiles_[knot] =
        locate_among_knots(probabilities, 1 / (1 + std::exp(-logit))).interpolate(sorted_values);
  }
  return table;
}

QuantileTable QuantileTable::load(const Record& record) {
  QuantileTable table;
  table.min_probability_ = record.get_number("min_probability");
  table.quantiles_ = get_finite_numbers(record, "quantiles");
  Record::require_valid_field(table.min_probability_ > 1e-12 && table.min_probability_ <= 0.25,
                              "min_probability");
  Record::require_valid_field(table.quantiles_.size() >= 2, "quantiles");
  return table;
}

Record QuantileTable::to_record() const {
  return Record().set("min_probability", min_probability_).set("quantiles", quantiles_);
}

double QuantileTable::get_quantile(double probability) const {
  const double logit = compute_logit(std::clamp(probability, min_probability_, 1 - min_probability_));
  const double position =
      std::clamp((1 - logit / compute_logit(min_probability_)) / 2, 0.0, 1.0) * (quantiles_.size() - 1);
  const std::size_t lower = std::min(static_cast<std::size_t>(position), quantiles_.size() - 2);
  return std::lerp(quantiles_[lower], quantiles_[lower + 1], position - lower);
}

double KnotPosition::interpolate(std::span<const double> values) const {
  return std::lerp(values[lower], values[upper], fraction);
}

KnotPosition locate_among_knots(std::span<const double> knots, double value) {
  const std::size_t upper = std::ranges::upper_bound(knots, value) - knots.begin();
  if (upper == 0) return {};
  if (upper == knots.size()) return {upper - 1, upper - 1};
  // Halves keep the differences of finite numbers finite.
  const double width = knots[upper] / 2 - knots[upper - 1] / 2;
  return {upper - 1, upper, width > 0 ? (value / 2 - knots[upper - 1] / 2) / width : 0};
}

std::vector<std::size_t> find_quantile_bin_ends(std::span<const double> sorted_values,
                                                std::size_t bin_count) {
  const std::size_t count = sorted_values.size();
  const std::size_t bin_size = divide_round_up(count, bin_count);
  std::vector<std::size_t> ends;
  for (std::size_t end = 0; end < count; ends.push_back(end)) {
    const double last_value = sorted_values[std::min(end + bin_size, count) - 1];
    end = std::ranges::upper_bound(sorted_values, last_value) - sorted_values.begin();
    // A small remainder joins the last bin, unless it is all that differs from the first.
    if (!ends.empty() && count - end < bin_size / 2) end = count;
  }
  return ends;
}

const std::vector<double>& get_finite_numbers(const Record& record, std::string_view name) {
  const std::vector<double>& numbers = record.get_numbers(name);
  Record::require_valid_field(std::ranges::all_of(numbers, [](double value) { return std::isfinite(value); }),
                              name);
  return numbers;
}

}  // namespace foldwise
