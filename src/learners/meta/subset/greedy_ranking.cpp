#include "learners/meta/subset/greedy_ranking.h"

#include <algorithm>
#include <cmath>

namespace foldwise {
namespace {

// Relative to the first step's residual variance. Rounding must not decide between equivalent columns.
constexpr double tie_tolerance = 1e-11;

// Infinite if the column adds nothing, or leaves no degree of freedom.
double compute_residual_variance(double squared_error, double free_degrees, ColumnGain gain) {
  const double remaining_degrees = free_degrees - static_cast<double>(gain.degrees_of_freedom);
  const double variance = (squared_error - gain.error_decrease) / remaining_degrees;
  if (gain.degrees_of_freedom == 0 || remaining_degrees < 1 || !std::isfinite(variance)) return INFINITY;
  return std::max(variance, 0.0);
}

// A chi-squared variable exceeds d + 2 sqrt(d x) + 2 x with probability at most exp(-x).
bool is_significant_gain(ColumnGain gain, double residual_variance, std::size_t column_count) {
  const double log_count = std::log(static_cast<double>(column_count));
  const auto degrees = static_cast<double>(gain.degrees_of_freedom);
  return gain.error_decrease >
         residual_variance * (degrees + 2 * std::sqrt(degrees * log_count) + 2 * log_count);
}

}  // namespace

std::vector<Row> rank_greedily(GreedyFit& fit, std::size_t row_count, std::size_t column_count,
                               const RankingRequest& request) {
  const std::size_t count = std::min(request.count, column_count);
  double free_degrees = static_cast<double>(row_count) - 1;
  const double tolerance = tie_tolerance * fit.get_squared_error() / std::max(free_degrees, 1.0);
  std::vector<Row> ranking;
  std::vector<Row> remaining = make_indices(column_count);
  std::vector<ColumnGain> gains(column_count);
  std::vector<double> variances(column_count);
  std::vector<double> marginal_variances;
  const auto find_best_column = [&](std::span<const double> scores) {
    auto best = remaining.begin();
    for (auto column = best; column != remaining.end(); ++column) {
      if (scores[*column] < scores[*best] - tolerance) best = column;
    }
    return best;
  };

  while (ranking.size() < count) {
    request.context.check_interrupt();
    fit.evaluate_columns(gains);
    const double squared_error = fit.get_squared_error();
    for (const Row column : remaining)
      variances[column] = compute_residual_variance(squared_error, free_degrees, gains[column]);
    if (ranking.empty()) marginal_variances = variances;
    const auto best = find_best_column(variances);
    if (std::isinf(variances[*best]) || squared_error <= tolerance * free_degrees) break;
    if (request.stopping_rule == StoppingRule::significance &&
        !is_significant_gain(gains[*best], variances[*best], column_count))
      break;
    fit.add_column(*best);
    free_degrees -= static_cast<double>(gains[*best].degrees_of_freedom);
    ranking.push_back(*best);
    remaining.erase(best);
  }
  while (ranking.size() < count) {
    request.context.check_interrupt();
    const auto best = find_best_column(marginal_variances);
    ranking.push_back(*best);
    remaining.erase(best);
  }
  return ranking;
}

}  // namespace foldwise
