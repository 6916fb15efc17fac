#include "report/html/scale.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/string_format.h"
#include "io/dates.h"
#include "report/text_writer.h"

namespace foldwise::html {
namespace {

// The steps of a date axis, up to half a year and up to two weeks.
constexpr std::array<double, 4> month_steps = {1, 2, 3, 6};
constexpr std::array<double, 12> second_steps = {1,      10,     60,     300,     900,     3600,
                                                 10'800, 21'600, 86'400, 172'800, 604'800, 1'209'600};

// Rounds `min_step` up to 1, 2 or 5 times a power of ten.
double round_up_tick_step(double min_step) {
  const double power = std::pow(10, std::floor(std::log10(min_step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= min_step) return factor * power;
  }
  return 10 * power;
}

// "0.25", "1,500", "250k", "1.5M".
std::string format_tick_label(double value, double step, double largest) {
  if (value == 0) return "0";
  if (largest >= 1e9 || step < 1e-5) return fmt::format("{:.10g}", value);
  if (largest >= 1e6 && step >= 1e4) return fmt::format("{:g}M", value / 1e6);
  if (largest >= 1e4 && step >= 1e3) return fmt::format("{:g}k", value / 1e3);
  if (step >= 1) return format_significant(value, 1);
  return fmt::format("{:.{}f}", value, static_cast<int>(std::ceil(-std::log10(step) - 1e-9)));
}

}  // namespace

Scale Scale::make_linear(Interval extent) {
  constexpr double padding = 0.04;
  constexpr double max_steps = 6;
  const double width = extent.high - extent.low;
  if (!(width > 0) || !std::isfinite(width)) return {};
  Scale scale{extent.low - padding * width, extent.high + padding * width};
  const double step = round_up_tick_step(width / max_steps);
  const double largest = std::max(std::abs(extent.low), std::abs(extent.high));
  const double first = std::ceil(scale.start / step);
  for (int tick = 0; tick <= max_steps + 1 && (first + tick) * step <= scale.end; ++tick)
    scale.ticks.push_back({(first + tick) * step, format_tick_label((first + tick) * step, step, largest)});
  return scale;
}

Scale Scale::make_dates(Interval extent) {
  constexpr double max_steps = 6;
  constexpr double days_per_month = 30.44;
  Scale scale = make_linear(extent);
  scale.ticks.clear();
  const double min_step = (extent.high - extent.low) / max_steps;
  if (!(min_step > 0)) return scale;
  // The label is the part of "2012-03-30 14:05:00" that changes.
  const auto add_tick = [&](double days, std::size_t label_start, std::size_t label_length) {
    if (days >= scale.start && days <= scale.end)
      scale.ticks.push_back({days, (format_date(days) + " 00:00:00").substr(label_start, label_length)});
  };
  if (min_step > 14) {
    const double min_months = min_step / days_per_month;
    const int months = min_months > 6 ? 12 * round_up_tick_step(std::max(1.0, min_months / 12))
                                      : *std::ranges::lower_bound(month_steps, min_months);
    const double new_year = std::floor(scale.start) - to_calendar_day(scale.start).day_of_year + 1;
    for (int month = 0; add_months(new_year, month) <= scale.end; month += months)
      add_tick(add_months(new_year, month), 0, months < 12 ? 7 : 4);
    return scale;
  }
  const double step = *std::ranges::lower_bound(second_steps, min_step * seconds_per_day);
  const double first_day = std::floor(scale.start);
  const double first_step = std::ceil((scale.start - first_day) * seconds_per_day / step);
  for (int tick = 0; tick <= max_steps + 1; ++tick) {
    const double days = add_seconds(first_day, (first_step + tick) * step);
    if (step >= seconds_per_day) {
      add_tick(days, 0, 10);
    } else {
      add_tick(days, 11, step < 60 ? 8 : 5);
    }
  }
  return scale;
}

Scale Scale::make_categorical(const std::vector<std::string>& labels) {
  Scale scale{-0.5, labels.size() - 0.5};
  for (const std::string& label : labels)
    scale.ticks.push_back({static_cast<double>(scale.ticks.size()), label});
  return scale;
}

std::size_t Scale::get_max_label_width() const {
  std::size_t max_width = 0;
  for (const Tick& tick : ticks) max_width = std::max(max_width, compute_display_width(tick.label));
  return max_width;
}

std::vector<Scale::Tick> Scale::select_ticks(double length, double label_size) const {
  if (ticks.size() < 2) return ticks;
  const double spacing = length * std::abs(normalize_value(ticks[1].value) - normalize_value(ticks[0].value));
  const auto stride = static_cast<std::size_t>(std::ceil(label_size / spacing));
  std::vector<Tick> kept;
  for (std::size_t i = 0; i < ticks.size(); i += stride) kept.push_back(ticks[i]);
  return kept;
}

std::string format_svg_percent(double position) {
  return fmt::format("{:.4g}%", 100 * std::clamp(position, 0.0, 1.0));
}

}  // namespace foldwise::html
