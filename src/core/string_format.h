// String formatting for messages and reports.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace foldwise {

// 20640 as "20,640".
[[nodiscard]] std::string format_with_commas(std::size_t count);

// "1 row", "20,640 rows". The plural adds "s" unless one is given.
[[nodiscard]] std::string format_count(std::size_t count, std::string_view singular,
                                       std::string_view plural = {});

// "a", "a and b", "a, b and c". Items beyond `max_items` are shown as "N more".
[[nodiscard]] std::string format_list(std::span<const std::string> items,
                                      std::string_view conjunction = "and", std::size_t max_items = 8);

// A user's text in double quotes, shortened if it is very long.
[[nodiscard]] std::string quote_text(std::string_view text);

// ` Did you mean "x"?` for the choice closest to `word`, or nothing if none is close.
[[nodiscard]] std::string format_suggestion(std::string_view word, std::span<const std::string> choices);

// A number to `digits` significant digits, without an exponent in [1e-4, 1e12): 0.845, 68,712, 1e-07.
[[nodiscard]] std::string format_significant(double value, int digits = 3);

// The shortest text that reads back as the same number.
[[nodiscard]] std::string format_shortest(double value);

[[nodiscard]] std::string to_lower_case(std::string_view text);

// "a,b," as "a", "b", "".
[[nodiscard]] std::vector<std::string> split_string(std::string_view text, char separator);

}  // namespace foldwise
