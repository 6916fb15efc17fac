#include "api/curve/forecast.h"

#include <algorithm>
#include <cmath>

#include "api/curve/diagnosis.h"

namespace foldwise {
namespace {

constexpr std::size_t min_early_points = 3;
constexpr std::size_t exponent_count = 40;
constexpr double exponent_step = 0.05;
// A power law is plausible if its loss is at most this multiple of the lowest loss.
constexpr double max_loss_ratio = 2;

struct Observation {
  // A fraction of the largest training set size.
  double size;
  double error;
};

struct PowerLaw {
  double exponent = 0;
  double asymptote = 0;
  double coefficient = 0;
  double loss = 0;

  [[nodiscard]] double predict_error(double size) const {
    return asymptote + coefficient * std::pow(size, -exponent);
  }
};

// Non-negative least squares. Points are weighted by size, because small subsets are the noisiest.
PowerLaw fit_power_law(double exponent, std::span<const Observation> curve) {
  double weight = 0;
  double terms = 0;
  double errors = 0;
  double squares = 0;
  double products = 0;
  for (const auto [size, error] : curve) {
    const double term = std::pow(size, -exponent);
    weight += size;
    terms += size * term;
    errors += size * error;
    squares += size * term * term;
    products += size * term * error;
  }
  PowerLaw law{exponent};
  law.coefficient = std::max(0.0, (products - terms * errors / weight) / (squares - terms * terms / weight));
  law.asymptote = (errors - law.coefficient * terms) / weight;
  if (law.asymptote < 0) law = {.exponent = exponent, .coefficient = products / squares};
  for (const auto [size, error] : curve) law.loss += size * std::pow(error - law.predict_error(size), 2);
  return law;
}

// Sorted by ascending loss.
std::vector<PowerLaw> fit_plausible_power_laws(std::span<const Observation> curve) {
  std::vector<PowerLaw> laws;
  for (std::size_t step = 1; step <= exponent_count; ++step)
    laws.push_back(fit_power_law(step * exponent_step, curve));
  std::ranges::stable_sort(laws, {}, &PowerLaw::loss);
  std::erase_if(
      laws, [limit = max_loss_ratio * laws.front().loss](const PowerLaw& law) { return law.loss > limit; });
  return laws;
}

double compute_rms_error(const PowerLaw& law, std::span<const Observation> curve) {
  double total = 0;
  for (const auto [size, error] : curve) total += std::pow(error - law.predict_error(size), 2);
  return std::sqrt(total / curve.size());
}

// Each power law is shifted to pass through `last_error` at size 1.
Interval predict_error_range(double size_multiplier, std::span<const PowerLaw> laws, double last_error) {
  std::vector<double> errors;
  for (const PowerLaw& law : laws)
    errors.push_back(std::max(0.0, last_error + law.predict_error(size_multiplier) - law.predict_error(1)));
  return {std::ranges::min(errors), std::ranges::max(errors)};
}

}  // namespace

std::vector<ScoreForecast> forecast_scores(const Metric& metric, std::span<const std::size_t> row_counts,
                                           std::span<const CurvePoint> points) {
  std::vector<Observation> curve;
  for (std::size_t size = 0; size < points.size(); ++size) {
    if (std::isfinite(points[size].validation_score))
      curve.push_back({static_cast<double>(row_counts[size]) / row_counts.back(),
                       score_to_error(metric, points[size].validation_score)});
  }
  // A little over a half, since sizes are whole rows or groups.
  const std::size_t early_count =
      std::ranges::count_if(curve, [](Observation point) { return point.size < 0.55; });
  if (early_count < min_early_points) return {};
  const auto later = std::span(curve).subspan(early_count);
  const double backtest_error =
      compute_rms_error(fit_plausible_power_laws(std::span(curve).first(early_count)).front(), later);
  if (!(backtest_error < compute_rms_error({.asymptote = curve[early_count - 1].error}, later))) return {};

  const std::vector<PowerLaw> laws = fit_plausible_power_laws(curve);
  std::vector<ScoreForecast> forecasts;
  for (const double size_multiplier : {2.0, 4.0}) {
    const double margin =
        std::hypot(2 * points.back().standard_error, backtest_error * std::log2(size_multiplier));
    const double expected_error =
        predict_error_range(size_multiplier, std::span(laws).first(1), curve.back().error).low;
    const Interval errors = predict_error_range(size_multiplier, laws, curve.back().error);
    const auto [low, high] = std::minmax({score_to_error(metric, std::max(0.0, errors.low - margin)),
                                          score_to_error(metric, errors.high + margin)});
    forecasts.push_back({size_multiplier, score_to_error(metric, expected_error), {low, high}});
  }
  return forecasts;
}

}  // namespace foldwise
