#include "learners/meta/lags/lag_planning.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/interruption.h"
#include "learners/meta/lags/lag_encoder.h"

namespace foldwise {
namespace {

double get_max_length(const TimeSpan& span) {
  const auto year_count = span.months / 12;
  return span.amount + 366 * year_count + 31 * (span.months % 12);
}

// A day, a week and a year, as far as the step and the range of times allow.
std::vector<double> list_calendar_periods(double step, double time_range) {
  // 52 weeks keep the weekday.
  std::vector<double> periods = {1, 7, step < 15 ? 364 : 365.25};
  std::erase_if(periods, [&](double period) { return period < 1.9 * step || period > 0.75 * time_range; });
  return periods;
}

// The variance of the change over `shift`, within series. Centring removes a linear trend.
std::optional<double> compute_change_variance(const TargetHistory& history, const Inputs& inputs, Rows rows,
                                              double shift, double tolerance) {
  constexpr double min_pair_count = 8;
  const std::size_t output_count = history.get_overall_mean().size();
  std::vector<double> sums(output_count, 0.0);
  double squares = 0;
  double count = 0;
  for (const Row row : rows) {
    const SeriesHistory series = history.get_series(inputs.series[row]);
    const std::optional<std::size_t> earlier = series.find_index(inputs.times[row] - shift, tolerance);
    if (!earlier) continue;
    const std::size_t index = series.count_up_to(inputs.times[row]) - 1;
    for (std::size_t output = 0; output < output_count; ++output) {
      const double change = series.values(index, output) - series.values(*earlier, output);
      sums[output] += change;
      squares += change * change;
    }
    ++count;
  }
  if (count < std::max(min_pair_count, 0.25 * rows.size())) return std::nullopt;
  for (const double sum : sums) squares -= sum * sum / count;
  return std::max(squares, 0.0) / (count - 1);
}

// The season of up to 400 steps over which the target changes far less than over shorter shifts.
std::optional<double> detect_period(const TargetHistory& history, const Inputs& inputs, Rows rows,
                                    double step) {
  constexpr std::size_t max_steps = 400;
  constexpr std::size_t max_sample_size = 1000;
  // A stride by the golden ratio does not alias with a season or with the order of the series.
  std::vector<Row> sample(std::min(rows.size(), max_sample_size));
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const double position = std::fmod(i * std::numbers::phi, 1.0) * rows.size();
    sample[i] = rows[rows.size() > max_sample_size ? static_cast<std::size_t>(position) : i];
  }
  // By shift: its variance, over the mean of those of shorter shifts.
  std::vector<double> ratios(max_steps + 1, INFINITY);
  double total = 0;
  double count = 0;
  for (std::size_t steps = 1; steps <= max_steps; ++steps) {
    check_interruption();
    const auto variance = compute_change_variance(history, inputs, sample, steps * step, step / 2);
    if (!variance) continue;
    if (total > 0) ratios[steps] = *variance / (total / count);
    total += *variance;
    ++count;
  }
  const double noise = 1 / std::sqrt(static_cast<double>(sample.size()));
  const std::size_t best_steps = std::ranges::min_element(ratios) - ratios.begin();
  const double best = ratios[best_steps];
  if (!(best < std::clamp(0.85 - 6 * noise, 0.25, 1.0))) return std::nullopt;
  // The best shift may be a multiple of the period.
  const double max_ratio = std::min(best * (1.2 + 8 * noise) + 0.01, std::midpoint(best, 1.0));
  std::size_t steps = 2;
  while (best_steps % steps != 0 || ratios[steps] > max_ratio) ++steps;
  return steps * step;
}

std::vector<double> choose_periods(const TargetHistory& history, const Inputs& inputs, Rows rows, double step,
                                   bool has_dates) {
  const auto [first, last] = std::ranges::minmax(inputs.times);
  std::vector<double> periods = has_dates ? list_calendar_periods(step, last - first) : std::vector<double>();
  const std::optional<double> detected = detect_period(history, inputs, rows, step);
  const auto is_divisor = [&](double period) {
    return std::abs(std::remainder(*detected, period)) < step / 2;
  };
  // Beside the calendar's seasons, only one that the history shows three times is credible.
  const double max_period = has_dates ? (history.get_last_time() - history.get_first_time()) / 3 : INFINITY;
  if (detected && *detected <= max_period && std::ranges::none_of(periods, is_divisor))
    periods.push_back(*detected);
  std::ranges::sort(periods);
  return periods;
}

// Whether the correlation of the target with one of its lag features exceeds chance.
bool has_predictive_lags(const LagLayout& layout, const TargetHistory& history, const Dataset& data,
                         Rows rows) {
  // In a shorter series, subtracting its mean would make the correlation negative.
  constexpr std::size_t min_centred_size = 10;
  const Matrix values = compute_lag_values(layout, history, data.inputs, rows);
  const std::size_t output_count = data.schema.get_output_count();
  for (std::size_t column = 0; column + 1 < values.get_column_count(); ++column) {
    const std::size_t output = column / layout.features.size();
    double product = 0;
    double target_squares = 0;
    double feature_squares = 0;
    double count = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (std::isnan(values(i, column))) continue;
      // The series' own level is what its category predicts.
      const SeriesHistory series = history.get_series(data.inputs.series[rows[i]]);
      const double mean = series.size() >= min_centred_size
                              ? series.compute_recent_mean(series.size(), output)
                              : history.get_overall_mean()[output];
      const double target =
          (output_count == 1 ? data.target[rows[i]] : (data.get_class(rows[i]) == output ? 1 : 0)) - mean;
      const double feature = values(i, column) - mean;
      product += target * feature;
      target_squares += target * target;
      feature_squares += feature * feature;
      ++count;
    }
    const double min_correlation = std::clamp(3 / std::sqrt(count), 0.05, 0.4);
    if (count >= 6 && product > min_correlation * std::sqrt(target_squares) * std::sqrt(feature_squares))
      return true;
  }
  return false;
}

}  // namespace

std::optional<LagLayout> plan_lag_features(const Dataset& data, const SplitPlan& plan,
                                           const TimeSplitOptions& options, bool has_dates) {
  if (data.schema.classes.size() > max_lagged_classes) return std::nullopt;
  const std::span<const double> times = data.inputs.times;
  LagLayout layout{
      .step = estimate_time_step(times), .min_lead = INFINITY, .max_lead = compute_max_horizon(plan, times)};
  double first_held_out_time = INFINITY;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    const double start = std::ranges::min(gather_elements(times, plan.get_held_out_rows(split)));
    const double end = std::ranges::max(gather_elements(times, plan.get_training_rows(split)));
    layout.min_lead = std::min(layout.min_lead, start - end);
    first_held_out_time = std::min(first_held_out_time, start);
  }
  if (!std::isnormal(layout.step) || !std::isfinite(layout.max_lead)) return std::nullopt;
  const auto [first_time, last_time] = std::ranges::minmax(times);
  layout.supported_lead =
      std::max(layout.max_lead,
               get_max_length(options.gap) + (options.horizon.is_zero() ? (last_time - first_time) / 2
                                                                        : get_max_length(options.horizon)));

  std::vector<Row> rows = make_indices(times.size());
  std::erase_if(rows, [&](Row row) { return times[row] >= first_held_out_time; });
  const TargetHistory history(data, rows);
  layout.features =
      list_lag_features(layout, choose_periods(history, data.inputs, rows, layout.step, has_dates),
                        data.schema.get_output_count());
  return has_predictive_lags(layout, history, data, rows) ? std::optional(layout) : std::nullopt;
}

}  // namespace foldwise
