// Parses formatted dates: 2012-03-30, 30/03/2012, 3/30/12, 30.03.2012, 30 Mar 2012, March 30th, 2012,
// perhaps after a weekday, and perhaps followed by a time of day and an offset from UTC. A period stands for
// its first day: 2012-03, Mar 2012, 2012M03, 2012Q1, Q1 2012, 2012-W13, 2012-03-26/2012-04-01.
//
// The field order of 03/04/05 is ambiguous, so only its three numbers are parsed. The order is resolved per
// column.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace foldwise {

enum class DateOrder { day_first, month_first, year_first };

inline constexpr std::array date_orders = {DateOrder::day_first, DateOrder::month_first,
                                           DateOrder::year_first};

// "dmy", "mdy" or "ymd".
[[nodiscard]] std::string_view get_date_order_name(DateOrder order);

[[nodiscard]] std::optional<DateOrder> parse_date_order(std::string_view name);

struct ParsedDate {
  std::array<int, 3> fields = {};
  // Set when the order is unambiguous: a four-digit year comes first, or the month is named.
  std::optional<DateOrder> fixed_order;
  // Otherwise a year of two digits lies between 1969 and 2068, as in POSIX.
  bool has_full_year = false;
  // As in 30.03.2012, which is day-first by convention.
  bool is_dotted = false;
  // Since midnight, on the clock that the field shows.
  double seconds = 0;
  // Seconds ahead of UTC, if the field says.
  std::optional<int> utc_offset;

  // Days since 1970-01-01 UTC, if the calendar has such a day. A fixed order overrules `order`.
  [[nodiscard]] std::optional<double> to_days(DateOrder order) const;
};

[[nodiscard]] std::optional<ParsedDate> parse_date_fields(std::string_view text);

// "Z", "UTC", "+01:00", "-0500" or "+01", as seconds ahead of UTC.
[[nodiscard]] std::optional<int> parse_utc_offset(std::string_view text);

// A time of day or a duration, in seconds: "14:05", "2:05:30.25 PM", "-36:00:00", "1 days 02:03:04".
[[nodiscard]] std::optional<double> parse_clock_time(std::string_view text);

}  // namespace foldwise
