#include "io/date_parser.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <span>
#include <string>

#include "core/string_format.h"
#include "io/dates.h"
#include "io/field_text.h"

namespace foldwise {
namespace {

using namespace std::string_view_literals;

constexpr std::array month_names = {"january"sv,   "february"sv, "march"sv,    "april"sv,
                                    "may"sv,       "june"sv,     "july"sv,     "august"sv,
                                    "september"sv, "october"sv,  "november"sv, "december"sv};
constexpr std::array weekday_names = {"monday"sv, "tuesday"sv,  "wednesday"sv, "thursday"sv,
                                      "friday"sv, "saturday"sv, "sunday"sv};

// A run of digits, or a month's name.
struct DateField {
  int value = 0;
  int digit_count = 0;

  [[nodiscard]] bool is_name() const { return digit_count == 0; }
  [[nodiscard]] bool is_short() const { return digit_count == 1 || digit_count == 2; }
};

std::optional<DateField> consume_digits(std::string_view& text, int max_digits) {
  DateField field;
  for (; field.digit_count < max_digits && !text.empty() && is_digit(text.front()); text.remove_prefix(1)) {
    field = {.value = 10 * field.value + (text.front() - '0'), .digit_count = field.digit_count + 1};
  }
  return field.digit_count > 0 ? std::optional(field) : std::nullopt;
}

// One of `names`, or three letters or more of its start. Returns its position from 1.
std::optional<int> consume_name(std::string_view& text, std::span<const std::string_view> names) {
  const std::size_t length = std::ranges::find_if_not(text, is_letter) - text.begin();
  if (length < 3 || length > "september"sv.size()) return std::nullopt;
  const std::string word = to_lower_case(text.substr(0, length));
  const auto name =
      std::ranges::find_if(names, [&](std::string_view full) { return full.starts_with(word); });
  if (name == names.end()) return std::nullopt;
  text.remove_prefix(length);
  return name - names.begin() + 1;
}

std::optional<DateField> consume_field(std::string_view& text) {
  if (const std::optional<DateField> number = consume_digits(text, 4)) {
    if (!text.empty() && is_digit(text.front())) return std::nullopt;
    for (const std::string_view suffix : {"st"sv, "nd"sv, "rd"sv, "th"sv}) {
      if (text.empty() || !is_letter(text.front()) || consume_prefix(text, suffix)) break;
    }
    return number;
  }
  const std::optional<int> month = consume_name(text, month_names);
  return month ? std::optional(DateField{.value = *month}) : std::nullopt;
}

std::string_view consume_separator(std::string_view& text) {
  const auto is_separator = [](char byte) {
    return byte == '-' || byte == '/' || byte == '.' || byte == ',' || byte == ' ';
  };
  const std::string_view start = text.substr(0, 2);
  const std::string_view separator(start.begin(), std::ranges::find_if_not(start, is_separator));
  text.remove_prefix(separator.size());
  return separator;
}

// What follows the hours: ":05" or ":05:30.25 PM". Returns the seconds since midnight.
std::optional<double> consume_clock_time(std::string_view& text, int hours) {
  const std::optional<DateField> minutes = consume_prefix(text, ":") ? consume_digits(text, 2) : std::nullopt;
  const std::optional<DateField> seconds = consume_prefix(text, ":") ? consume_digits(text, 2) : DateField();
  if (!minutes || !seconds || minutes->value > 59 || seconds->value > 60) return std::nullopt;
  DateField fraction;
  if (consume_prefix(text, ".") || consume_prefix(text, ",")) {
    fraction = consume_digits(text, 9).value_or(DateField());
    while (!text.empty() && is_digit(text.front())) text.remove_prefix(1);
  }
  text = trim_whitespace(text);
  const bool is_afternoon = consume_prefix(text, "PM") || consume_prefix(text, "pm");
  if (is_afternoon || consume_prefix(text, "AM") || consume_prefix(text, "am")) {
    if (hours > 12) return std::nullopt;
    hours = hours % 12 + (is_afternoon ? 12 : 0);
  }
  // One division, so that the result is the same double as a count of ticks gives.
  double ticks_per_second = 1;
  for (int digit = 0; digit < fraction.digit_count; ++digit) ticks_per_second *= 10;
  const double whole_seconds = 3600.0 * hours + 60 * minutes->value + seconds->value;
  return (whole_seconds * ticks_per_second + fraction.value) / ticks_per_second;
}

// "14:05", "2:05:30.25 PM" or "14:05:30+01:00".
bool parse_time(std::string_view text, ParsedDate& date) {
  const std::optional<DateField> hours = consume_digits(text, 2);
  const std::optional<double> seconds =
      hours && hours->value <= 24 ? consume_clock_time(text, hours->value) : std::nullopt;
  if (!seconds) return false;
  date.seconds = *seconds;
  text = trim_whitespace(text);
  if (!text.empty()) date.utc_offset = parse_utc_offset(text);
  return text.empty() || date.utc_offset;
}

ParsedDate make_date(DateField year, DateField month, DateField day) {
  return {.fields = {year.value, month.value, day.value},
          .fixed_order = DateOrder::year_first,
          .has_full_year = year.digit_count == 4};
}

constexpr DateField first_day = {.value = 1, .digit_count = 1};

// A year of no plausible century is more likely a code, such as part 4711-03.
bool is_year(DateField field) { return field.value >= 1600 && field.value < 2200; }

// The Monday of an ISO week. Week 1 is the one that holds 4 January.
ParsedDate make_week_start(int year, int week) {
  const auto fourth = std::chrono::sys_days(std::chrono::year(year) / 1 / 4).time_since_epoch().count();
  const CalendarDay monday = to_calendar_day(fourth - to_calendar_day(fourth).weekday + 7 * (week - 1));
  return make_date({.value = monday.year, .digit_count = 4}, {.value = monday.month}, {.value = monday.day});
}

// "2012Q1", "2012-Q1", "Q1 2012", "2012M03" or "2012-W13".
std::optional<ParsedDate> parse_period(std::string_view text) {
  std::optional<DateField> year = consume_digits(text, 4);
  if (year) consume_separator(text);
  if (text.empty()) return std::nullopt;
  const char letter = text.front() == 'q' ? 'Q' : text.front();
  const bool is_month_or_week = year && (letter == 'M' || letter == 'W');
  if (letter != 'Q' && !is_month_or_week) return std::nullopt;
  text.remove_prefix(1);
  const std::optional<DateField> number = consume_digits(text, 2);
  if (!year && !consume_separator(text).empty()) year = consume_digits(text, 4);
  const int max_number = letter == 'Q' ? 4 : (letter == 'M' ? 12 : 53);
  if (!text.empty() || !year || !is_year(*year) || !number || number->value < 1 || number->value > max_number)
    return std::nullopt;
  if (letter == 'W') return make_week_start(year->value, number->value);
  return make_date(*year, {.value = letter == 'Q' ? 3 * number->value - 2 : number->value}, first_day);
}

std::optional<ParsedDate> make_year_month_date(DateField first, std::string_view separator,
                                               DateField second) {
  const auto is_month = [&](DateField field) {
    return field.is_name() || (field.digit_count == 2 && (separator == "-" || separator == "/"));
  };
  if (is_year(first) && is_month(second)) return make_date(first, second, first_day);
  if (is_month(first) && is_year(second)) return make_date(second, first, first_day);
  return std::nullopt;
}

std::optional<ParsedDate> make_three_field_date(const std::array<DateField, 3>& fields,
                                                std::string_view separator,
                                                std::string_view second_separator) {
  const auto [first, second, third] = fields;
  const bool ends_in_year = third.digit_count == 2 || third.digit_count == 4;
  if (first.is_name() && second.is_short() && ends_in_year) return make_date(third, first, second);
  if (first.is_short() && second.is_name() && ends_in_year) return make_date(third, second, first);
  if (first.digit_count == 4 && second.is_name() && third.is_short()) return make_date(first, second, third);

  const bool is_dotted = separator.starts_with('.');
  if (separator != second_separator || !(separator == "-" || separator == "/" || is_dotted) ||
      !second.is_short())
    return std::nullopt;
  if (first.digit_count == 4 && third.is_short()) return make_date(first, second, third);
  const bool is_like_a_version = is_dotted && first.digit_count + second.digit_count + third.digit_count < 6;
  if (!first.is_short() || !ends_in_year || is_like_a_version) return std::nullopt;
  return ParsedDate{.fields = {first.value, second.value, third.value},
                    .has_full_year = third.digit_count == 4,
                    .is_dotted = is_dotted};
}

// Whether `text` starts like `pattern`, in which a 0 stands for any digit.
bool starts_with_pattern(std::string_view text, std::string_view pattern) {
  if (text.size() < pattern.size()) return false;
  bool is_match = true;
  for (std::size_t index = 0; index < pattern.size(); ++index)
    is_match &= pattern[index] == '0' ? is_digit(text[index]) : text[index] == pattern[index];
  return is_match;
}

int parse_two_digits(std::string_view text, std::size_t index) {
  return 10 * (text[index] - '0') + (text[index + 1] - '0');
}

// Fast path for machine-written dates with fixed field offsets. Other formats use the general parser.
std::optional<ParsedDate> parse_fixed_width(std::string_view text) {
  constexpr std::size_t time_start = "2012-03-30 "sv.size();
  ParsedDate date{.has_full_year = true};
  if (starts_with_pattern(text, "0000-00-00")) {
    date.fields = {100 * parse_two_digits(text, 0) + parse_two_digits(text, 2), parse_two_digits(text, 5),
                   parse_two_digits(text, 8)};
    date.fixed_order = DateOrder::year_first;
  } else if (starts_with_pattern(text, "00/00/0000")) {
    date.fields = {parse_two_digits(text, 0), parse_two_digits(text, 3),
                   100 * parse_two_digits(text, 6) + parse_two_digits(text, 8)};
  } else {
    return std::nullopt;
  }
  if (text.size() < time_start) return date;
  // How pandas writes a week.
  if (date.fixed_order && text.size() == 2 * time_start - 1 &&
      starts_with_pattern(text.substr(time_start - 1), "/0000-00-00"))
    return date;
  const char separator = text[time_start - 1];
  const std::string_view time = text.substr(time_start);
  if ((separator != ' ' && separator != 'T') || time.size() != "14:05:30"sv.size() ||
      !starts_with_pattern(time, "00:00:00"))
    return std::nullopt;
  const std::array clock = {parse_two_digits(time, 0), parse_two_digits(time, 3), parse_two_digits(time, 6)};
  if (clock[0] > 23 || clock[1] > 59 || clock[2] > 59) return std::nullopt;
  date.seconds = 3600 * clock[0] + 60 * clock[1] + clock[2];
  return date;
}

}  // namespace

std::string_view get_date_order_name(DateOrder order) {
  constexpr std::array names = {"dmy"sv, "mdy"sv, "ymd"sv};
  return names[static_cast<std::size_t>(order)];
}

std::optional<DateOrder> parse_date_order(std::string_view name) {
  const auto order = std::ranges::find(date_orders, name, get_date_order_name);
  return order == date_orders.end() ? std::nullopt : std::optional(*order);
}

std::optional<double> ParsedDate::to_days(DateOrder order) const {
  order = fixed_order.value_or(order);
  if (order == DateOrder::year_first && has_full_year && !fixed_order) return std::nullopt;
  auto [year, month, day] = fields;
  if (order != DateOrder::year_first) std::swap(year, day);
  if (order == DateOrder::month_first) std::swap(month, day);
  if (!has_full_year) year += year < 69 ? 2000 : 1900;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  const double midnight = std::chrono::sys_days(date).time_since_epoch().count();
  if (utc_offset.value_or(0) == 0) return midnight + seconds / seconds_per_day;
  // Converts whole days and seconds separately, so that an instant is the same double under any offset.
  const double utc_seconds = seconds - *utc_offset;
  const double carried_days = std::floor(utc_seconds / seconds_per_day);
  return midnight + carried_days + (utc_seconds - carried_days * seconds_per_day) / seconds_per_day;
}

std::optional<ParsedDate> parse_date_fields(std::string_view text) {
  if (const std::optional<ParsedDate> date = parse_fixed_width(text)) return date;
  if (const std::optional<ParsedDate> date = parse_period(text)) return date;
  if (consume_name(text, weekday_names)) consume_separator(text);
  const std::optional<DateField> first = consume_field(text);
  if (!first) return std::nullopt;
  const std::string_view separator = consume_separator(text);
  const std::optional<DateField> second = consume_field(text);
  if (!second) return std::nullopt;
  if (text.empty()) return make_year_month_date(*first, separator, *second);
  const std::string_view second_separator = consume_separator(text);
  const std::optional<DateField> third = consume_field(text);
  if (!third) return std::nullopt;

  std::optional<ParsedDate> date =
      make_three_field_date({*first, *second, *third}, separator, second_separator);
  if (!date || text.empty()) return date;
  if (!consume_prefix(text, "T") && !consume_prefix(text, " ") && !consume_prefix(text, ", "))
    return std::nullopt;
  return parse_time(trim_whitespace(text), *date) ? date : std::nullopt;
}

std::optional<int> parse_utc_offset(std::string_view text) {
  if (consume_prefix(text, "Z") || consume_prefix(text, "UTC") || consume_prefix(text, "GMT")) {
    text = trim_whitespace(text);
    if (text.empty()) return 0;
  }
  const bool is_negative = consume_prefix(text, "-");
  if (!is_negative && !consume_prefix(text, "+")) return std::nullopt;
  const std::optional<DateField> hours = consume_digits(text, 2);
  consume_prefix(text, ":");
  const int minutes = consume_digits(text, 2).value_or(DateField()).value;
  if (!hours || hours->value > 14 || minutes > 59 || !(text.empty() || text == " UTC")) return std::nullopt;
  return (is_negative ? -60 : 60) * (60 * hours->value + minutes);
}

std::optional<double> parse_clock_time(std::string_view text) {
  const double sign = consume_prefix(text, "-") ? -1 : 1;
  std::optional<DateField> hours = consume_digits(text, 6);
  if (!hours) return std::nullopt;
  // In pandas' "-1 days +23:00:00" and Python's "-1 day, 23:00:00", the sign belongs to the days alone.
  std::optional<int> days;
  if (consume_prefix(text, " day")) {
    days = hours->value;
    consume_prefix(text, "s");
    consume_separator(text);
    consume_prefix(text, "+");
    hours = consume_digits(text, 2);
  }
  // Ratios such as "16:9" have no two-digit minutes.
  if (!hours || !starts_with_pattern(text, ":00")) return std::nullopt;
  const std::optional<double> seconds = consume_clock_time(text, hours->value);
  if (!seconds || !text.empty()) return std::nullopt;
  return days ? sign * *days * seconds_per_day + *seconds : sign * *seconds;
}

}  // namespace foldwise
