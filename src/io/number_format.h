// A workbook stores dates, times and percentages as plain numbers, and only a cell's number format tells them
// apart. The format decides how a number is formatted, as in a CSV export, but never rounds or truncates it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace foldwise {

// A spreadsheet's serial day number of 1970-01-01.
inline constexpr int serial_of_1970 = 25'569;

struct NumberFormat {
  enum class Kind {
    plain,
    // 0.5 is 50%.
    percent,
    // A quoted or escaped percent sign, which does not scale: 50 is 50%.
    literal_percent,
    date,
    time_of_day,
    // `[h]:mm`, whose hours do not wrap at 24.
    duration
  };
  Kind kind = Kind::plain;
  // For a format such as `00000`, which pads integer codes with zeros.
  std::size_t min_digit_count = 0;
};

// `code` is a format code such as `[$-409]d\-mmm\-yy` or `0.0%;[Red]-0.0%`.
[[nodiscard]] NumberFormat parse_number_format(std::string_view code);

// The format of a `numFmtId` that the workbook does not define itself.
[[nodiscard]] NumberFormat get_built_in_number_format(std::size_t id);

struct NumberLocale {
  bool uses_1904_epoch = false;
  char decimal_mark = '.';
};

// "2012-03-30 14:05:00.250", "14:05:00", "12.5%", "00042" or "1.5". Times are rounded to the millisecond,
// which is a spreadsheet's resolution.
[[nodiscard]] std::string format_cell_number(double value, NumberFormat format, NumberLocale locale);

}  // namespace foldwise
