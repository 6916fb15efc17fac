// Dates, held as days since 1970-01-01 with a fraction for the time of day.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace foldwise {

inline constexpr double seconds_per_day = 86400;

// "2012-03-30", or "2012-03-30 14:05:00" when there is a time of day, with milliseconds if it has any.
[[nodiscard]] std::string format_date(double days);

// Parses an unambiguous date, such as a flag's value.
[[nodiscard]] std::optional<double> parse_date(std::string_view text);

struct CalendarDay {
  int year = 0;
  int month = 0;        // 1 to 12
  int day = 0;          // 1 to 31
  int weekday = 0;      // Monday is 0
  int day_of_year = 0;  // 1 to 366
};

[[nodiscard]] CalendarDay to_calendar_day(double days);

// `days` plus `seconds`, to the millisecond: the same double as the result would be if parsed from text.
[[nodiscard]] double add_seconds(double days, double seconds);

// The same day and time `months` later, or the last day of that month if it is shorter.
[[nodiscard]] double add_months(double days, int months);

}  // namespace foldwise
