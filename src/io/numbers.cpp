#include "io/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>

#include "foldwise/table.h"
#include "io/date_parser.h"
#include "io/field_text.h"

namespace foldwise {
namespace {

using namespace std::string_view_literals;

constexpr std::array currencies = {"$"sv, "€"sv, "£"sv,   "¥"sv,  "₹"sv,  "₩"sv,
                                   "₽"sv, "₺"sv, "US$"sv, "R$"sv, "A$"sv, "C$"sv};

// `text` must have no sign.
std::optional<double> parse_magnitude(std::string_view text, char decimal_mark) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  double value = 0;
  const char* const begin = &text.front();
  const char* const end = begin + text.size();
  const fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
  // Out of range, the value is zero or infinite, which is what the caller needs to know.
  const auto [stop, error] = fast_float::from_chars_advanced(begin, end, value, options);
  if (error == std::errc::invalid_argument || stop != end || std::isnan(value)) return std::nullopt;
  return value;
}

std::string_view consume_any_prefix(std::string_view& text, std::span<const std::string_view> prefixes) {
  if (text.empty() || is_digit(text.front())) return {};
  for (const std::string_view prefix : prefixes) {
    if (text.front() == prefix.front() && consume_prefix(text, prefix)) return prefix;
  }
  return {};
}

// -1, +1, or 0 if there is no sign.
int consume_sign(std::string_view& text) {
  if (consume_prefix(text, "-") || consume_prefix(text, "\u2212")) return -1;
  return consume_prefix(text, "+") ? 1 : 0;
}

// "1,234,567.5", or the Indian "12,34,567.5", as "1234567.5".
std::optional<std::string> strip_thousands_marks(std::string_view text, char decimal_mark) {
  const std::array marks = {
      decimal_mark == '.' ? ","sv : "."sv, " "sv, "\u00A0"sv, "\u202F"sv, "'"sv, "\u2019"sv};
  std::string digits;
  const auto consume_group = [&] {
    const std::size_t length = std::ranges::find_if_not(text, is_digit) - text.begin();
    digits += text.substr(0, length);
    text.remove_prefix(length);
    return length;
  };
  const std::size_t first_length = consume_group();
  const std::string_view mark = consume_any_prefix(text, marks);
  if (first_length == 0 || first_length > 3 || digits.front() == '0' || mark.empty()) return std::nullopt;
  std::size_t length = consume_group();
  while (consume_prefix(text, mark)) {
    const bool is_indian_group = length == 2 && mark == ",";
    if (length != 3 && !is_indian_group) return std::nullopt;
    length = consume_group();
  }
  if (length != 3 || (!text.empty() && text.front() != decimal_mark)) return std::nullopt;
  return digits.append(text);
}

// A unit is a symbol, or one short word after a space. Without the space, "3rd" and "12B" would be numbers.
bool is_unit(std::string_view after_digits) {
  constexpr std::size_t max_unit_length = 10;
  const std::string_view unit = trim_whitespace(after_digits);
  if (unit == "%" || is_currency(unit)) return true;
  return unit.size() < after_digits.size() && !unit.empty() && unit.size() <= max_unit_length &&
         !unit.contains(' ') && (is_letter(unit.front()) || (unit.front() & 0x80) != 0);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const int sign = consume_sign(text);
  const std::optional<double> magnitude = parse_magnitude(text, '.');
  if (!magnitude || std::isinf(*magnitude)) return std::nullopt;
  return sign < 0 ? -*magnitude : *magnitude;
}

std::optional<ParsedNumber> parse_formatted_number(std::string_view text, char decimal_mark) {
  ParsedNumber number;
  const std::string_view field = text;
  int sign = consume_sign(text);
  number.unit = consume_any_prefix(text, currencies);
  text = trim_whitespace(text);
  if (sign == 0 && text.starts_with('(') && text.ends_with(')')) {
    sign = -1;
    text = trim_whitespace(text.substr(1, text.size() - 2));
    if (number.unit.empty()) number.unit = consume_any_prefix(text, currencies);
  }
  if (sign == 0) sign = consume_sign(text);

  std::optional<double> magnitude = parse_magnitude(text, decimal_mark);
  if (!magnitude) {
    if (text.empty() || (!is_digit(text.front()) && text.front() != decimal_mark)) return std::nullopt;
    if (const std::optional<double> seconds = field.contains(':') ? parse_clock_time(field) : std::nullopt)
      return ParsedNumber{.value = *seconds, .unit = clock_unit};
    const std::string_view after_digits = text.substr(text.find_last_of("0123456789") + 1);
    text.remove_suffix(after_digits.size());
    if (after_digits == "-" && sign == 0) {
      sign = -1;
    } else if (number.unit.empty() && is_unit(after_digits)) {
      number.unit = trim_whitespace(after_digits);
    } else if (!after_digits.empty()) {
      return std::nullopt;
    }
    const std::optional<std::string> ungrouped = strip_thousands_marks(text, decimal_mark);
    number.has_thousands_marks = ungrouped.has_value();
    magnitude = parse_magnitude(ungrouped ? std::string_view(*ungrouped) : text, decimal_mark);
  }
  if (!magnitude) return std::nullopt;
  number.value = sign < 0 ? -*magnitude : *magnitude;
  return number;
}

bool is_currency(std::string_view unit) { return std::ranges::contains(currencies, unit); }

}  // namespace foldwise
