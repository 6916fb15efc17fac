#include "io/dates.h"

#include <fmt/core.h>

#include <chrono>
#include <cmath>

#include "io/date_parser.h"
#include "io/field_text.h"

namespace foldwise {
namespace {

namespace chrono = std::chrono;

chrono::sys_days to_sys_days(double days) {
  return chrono::sys_days(chrono::days(static_cast<int>(std::floor(days))));
}

}  // namespace

CalendarDay to_calendar_day(double days) {
  const chrono::sys_days day = to_sys_days(days);
  const chrono::year_month_day date(day);
  return {.year = static_cast<int>(date.year()),
          .month = static_cast<int>(static_cast<unsigned>(date.month())),
          .day = static_cast<int>(static_cast<unsigned>(date.day())),
          .weekday = static_cast<int>(chrono::weekday(day).iso_encoding()) - 1,
          .day_of_year = static_cast<int>((day - chrono::sys_days(date.year() / 1 / 1)).count()) + 1};
}

std::string format_date(double days) {
  constexpr double milliseconds_per_day = 1000 * seconds_per_day;
  const double total = std::round(days * milliseconds_per_day);
  const double whole_days = std::floor(total / milliseconds_per_day);
  const int milliseconds = static_cast<int>(total - whole_days * milliseconds_per_day);
  const int seconds = milliseconds / 1000;
  const CalendarDay date = to_calendar_day(whole_days);
  std::string text = fmt::format("{:04}-{:02}-{:02}", date.year, date.month, date.day);
  if (milliseconds != 0)
    text += fmt::format(" {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (milliseconds % 1000 != 0) text += fmt::format(".{:03}", milliseconds % 1000);
  return text;
}

double add_seconds(double days, double seconds) {
  if (seconds == 0) return days;
  // Above the rounding error of a time of day, so that midnight does not fall on the day before.
  constexpr double tolerance_in_milliseconds = 0.01;
  const double whole_days = std::floor(days);
  const double milliseconds =
      std::floor((days - whole_days) * seconds_per_day * 1000 + tolerance_in_milliseconds) + 1000 * seconds;
  const double carried_days = std::floor(milliseconds / (1000 * seconds_per_day));
  return whole_days + carried_days +
         (milliseconds - carried_days * 1000 * seconds_per_day) / 1000 / seconds_per_day;
}

std::optional<double> parse_date(std::string_view text) {
  const std::optional<ParsedDate> date = parse_date_fields(trim_whitespace(text));
  if (!date) return std::nullopt;
  const std::optional<double> day_first = date->to_days(DateOrder::day_first);
  const std::optional<double> month_first = date->to_days(DateOrder::month_first);
  if (day_first && month_first && day_first != month_first && !date->is_dotted) return std::nullopt;
  return day_first ? day_first : month_first;
}

double add_months(double days, int months) {
  chrono::year_month_day date = chrono::year_month_day(to_sys_days(days)) + chrono::months(months);
  if (!date.ok()) date = date.year() / date.month() / chrono::last;
  return chrono::sys_days(date).time_since_epoch().count() + (days - std::floor(days));
}

}  // namespace foldwise
