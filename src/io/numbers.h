// Parses plain numbers, and formatted ones with thousands separators, currencies and units.
#pragma once

#include <optional>
#include <string_view>

namespace foldwise {

// 2^53. Beyond it, two different whole numbers may be the same double.
inline constexpr double max_exact_integer = 9007199254740992.0;

// A plain, finite number and nothing else: "12", "-0.5", "+1e-3".
[[nodiscard]] std::optional<double> parse_number(std::string_view text);

struct ParsedNumber {
  // Infinite for "inf" and for "1e999". "12%" is 12.
  double value = 0;
  // "$", "%", "kg", clock_unit for the seconds of "14:05", or empty.
  std::string_view unit;
  bool has_thousands_marks = false;
};

// Also "1,234.5", "1 234,5", "-$12", "12 €", "12%", "12 kg", and the accountant's "(12)" and "12-".
// Thousands marks must stand where they belong, so "1,5" is no number when `decimal_mark` is a point.
[[nodiscard]] std::optional<ParsedNumber> parse_formatted_number(std::string_view text, char decimal_mark);

[[nodiscard]] bool is_currency(std::string_view unit);

}  // namespace foldwise
