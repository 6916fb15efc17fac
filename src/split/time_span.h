#pragma once

#include <string>
#include <string_view>

namespace foldwise {

// A length of time: days or calendar months on a column of dates, or an amount on a column of numbers.
struct TimeSpan {
  double amount = 0;
  int months = 0;

  // "36h", "90d", "13w", "6mo" or "2y" for dates; a plain number otherwise. Throws InputError naming `flag`.
  [[nodiscard]] static TimeSpan parse(std::string_view text, bool is_date, std::string_view flag);

  [[nodiscard]] bool is_zero() const { return amount == 0 && months == 0; }
  // The time `count` spans before `time`.
  [[nodiscard]] double subtract_from(double time, int count = 1) const;
};

// "13 weeks", "5 days", "6 hours"; or the bare number.
[[nodiscard]] std::string format_duration(double amount, bool is_date);

}  // namespace foldwise
