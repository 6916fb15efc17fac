#include "split/time_span.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/dates.h"

namespace foldwise {

TimeSpan TimeSpan::parse(std::string_view text, bool is_date, std::string_view flag) {
  const std::string lower_text = to_lower_case(text);
  double count = -1;
  const std::string_view unit =
      std::from_chars(lower_text.data(), lower_text.data() + lower_text.size(), count).ptr;
  if (count >= 0 && std::isfinite(count)) {
    if (!is_date && unit.empty()) return {.amount = count};
    if (is_date && unit == "h") return {.amount = count / 24};
    if (is_date && unit == "d") return {.amount = count};
    if (is_date && unit == "w") return {.amount = count * 7};
    const double months = unit == "y" ? 12 * count : count;
    constexpr double max_months = 12'000;
    if (is_date && (unit == "mo" || unit == "y") && months == std::floor(months) && months <= max_months) {
      return {.months = static_cast<int>(months)};
    }
  }
  throw InputError(fmt::format("{} {} is not a span of time. The time column holds {}.", flag,
                               quote_text(text),
                               is_date ? "dates, so write one such as 36h, 90d, 13w, 6mo or 2y"
                                       : "numbers, so write a plain number in the same units"));
}

double TimeSpan::subtract_from(double time, int count) const {
  if (months == 0) return time - count * amount;
  // From a month's last day, every step lands on a last day.
  const bool is_month_end = to_calendar_day(time + 1).day == 1;
  return is_month_end ? add_months(time + 1, -count * months) - 1 : add_months(time, -count * months);
}

std::string format_duration(double amount, bool is_date) {
  if (!is_date) return fmt::format("{:.6g}", amount);
  const auto round_up = [](double count) { return static_cast<std::size_t>(std::ceil(count - 1e-6)); };
  if (amount < 1.0 / 12) return format_count(round_up(amount * 24 * 60), "minute");
  if (amount < 2 && amount != 1) return format_count(round_up(amount * 24), "hour");
  return round_up(amount) % 7 == 0 ? format_count(round_up(amount) / 7, "week")
                                   : format_count(round_up(amount), "day");
}

}  // namespace foldwise
