#include "io/number_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/string_format.h"
#include "io/dates.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

using Kind = NumberFormat::Kind;

constexpr std::int64_t milliseconds_per_day = 86'400'000;

// The first section of a format code, which is the one for positive numbers.
struct FormatTokens {
  // In lower case, without literals, colours, conditions and locales.
  std::string symbols;
  std::string literals;
  bool has_elapsed_time = false;
};

FormatTokens tokenize_format(std::string_view code) {
  FormatTokens tokens;
  for (std::size_t index = 0; index < code.size() && code[index] != ';'; ++index) {
    const char symbol = code[index];
    if (symbol == '"' || symbol == '[') {
      const std::size_t end = std::min(code.find(symbol == '"' ? '"' : ']', index + 1), code.size());
      const std::string_view enclosed = code.substr(index + 1, end - index - 1);
      if (symbol == '"') {
        tokens.literals += enclosed;
      } else if (!enclosed.empty() && enclosed.find_first_not_of("hHmMsS") == std::string_view::npos) {
        tokens.has_elapsed_time = true;
      }
      index = end;
    } else if (symbol == '\\') {
      tokens.literals += code.substr(++index, 1);
    } else if (symbol == '_' || symbol == '*') {
      ++index;  // The next character only sets the width of padding.
    } else {
      tokens.symbols += symbol;
    }
  }
  tokens.symbols = to_lower_case(tokens.symbols);
  return tokens;
}

std::string format_clock_time(std::int64_t milliseconds) {
  const std::int64_t seconds = milliseconds / 1000;
  const std::string text = fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return milliseconds % 1000 == 0 ? text : fmt::format("{}.{:03}", text, milliseconds % 1000);
}

std::string format_serial_date(std::int64_t milliseconds, bool uses_1904_epoch) {
  constexpr std::int64_t serial_of_1904 = 1'462;
  // Spreadsheets count 29 February 1900, which did not exist.
  constexpr std::int64_t false_leap_day = 60;
  const std::int64_t serial = milliseconds / milliseconds_per_day;
  const std::int64_t time = milliseconds % milliseconds_per_day;
  const std::int64_t shift = uses_1904_epoch ? serial_of_1904 : (serial < false_leap_day ? 1 : 0);
  const std::string day = format_date(static_cast<double>(serial + shift - serial_of_1970));
  return time == 0 ? day : day + " " + format_clock_time(time);
}

// Shifts the decimal exponent, because 0.07 * 100 is 7.000000000000001 and the text "7%" is 7.
double convert_to_percent(double fraction) {
  const std::string text = format_shortest(fraction);
  const std::size_t exponent_index = text.find('e');
  const int exponent = exponent_index == std::string::npos ? 0 : std::stoi(text.substr(exponent_index + 1));
  return parse_number(fmt::format("{}e{}", text.substr(0, exponent_index), exponent + 2))
      .value_or(100 * fraction);
}

}  // namespace

NumberFormat parse_number_format(std::string_view code) {
  const FormatTokens tokens = tokenize_format(code);
  const auto has_any = [&](std::string_view symbols) {
    return tokens.symbols.find_first_of(symbols) != std::string::npos;
  };
  if (tokens.has_elapsed_time) return {.kind = Kind::duration};
  // In a date or time, zeros stand only for fractions of a second.
  const bool has_digit_placeholders =
      has_any("#?") || (has_any("0") && !tokens.symbols.contains("s.0") && !tokens.symbols.contains("s,0"));
  if (!has_digit_placeholders) {
    if (has_any("dy")) return {.kind = Kind::date};
    if (has_any("hs")) return {.kind = Kind::time_of_day};
    if (has_any("m")) return {.kind = Kind::date};
  }
  if (has_any("%")) return {.kind = Kind::percent};
  if (tokens.literals.contains('%')) return {.kind = Kind::literal_percent};
  // A format code has at most 255 characters.
  constexpr std::size_t max_digit_count = 255;
  const bool has_only_zeros =
      tokens.literals.empty() && tokens.symbols.find_first_not_of('0') == std::string::npos;
  return {.min_digit_count = has_only_zeros ? std::min(tokens.symbols.size(), max_digit_count) : 0};
}

NumberFormat get_built_in_number_format(std::size_t id) {
  const auto is_between = [id](std::size_t first, std::size_t last) { return id >= first && id <= last; };
  if (is_between(9, 10)) return {.kind = Kind::percent};
  if (id == 46) return {.kind = Kind::duration};
  // 27 to 36 and 50 to 58 belong to East Asian locales.
  if (is_between(18, 21) || is_between(32, 33) || is_between(45, 47)) return {.kind = Kind::time_of_day};
  if (is_between(14, 22) || is_between(27, 36) || is_between(50, 58)) return {.kind = Kind::date};
  return {};
}

std::string format_cell_number(double value, NumberFormat format, NumberLocale locale) {
  constexpr double serial_of_year_10000 = 2'958'466;
  if (std::abs(value) < serial_of_year_10000) {
    const std::int64_t milliseconds = std::llround(std::abs(value) * milliseconds_per_day);
    if (format.kind == Kind::date && value >= 0)
      return format_serial_date(milliseconds, locale.uses_1904_epoch);
    if (format.kind == Kind::time_of_day && value >= 0)
      return format_clock_time(milliseconds % milliseconds_per_day);
    if (format.kind == Kind::time_of_day || format.kind == Kind::duration)
      return (value < 0 ? "-" : "") + format_clock_time(milliseconds);
  }
  std::string text = format_shortest(format.kind == Kind::percent ? convert_to_percent(value) : value);
  std::ranges::replace(text, '.', locale.decimal_mark);
  if (format.kind == Kind::percent || format.kind == Kind::literal_percent) return text + '%';
  if (text.size() < format.min_digit_count && text.find_first_not_of("0123456789") == std::string::npos)
    text.insert(0, format.min_digit_count - text.size(), '0');
  return text;
}

}  // namespace foldwise
