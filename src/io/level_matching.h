// Which of the training levels a new table's level means.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace foldwise {

inline constexpr std::int32_t unmatched_level = -1;
// The level is a value that several known levels represent, as 42 is for "042" and "0042".
inline constexpr std::int32_t ambiguous_level = -2;

// 1 for "true" and 0 for "false", in any letter case.
[[nodiscard]] std::optional<double> parse_boolean(std::string_view text);

struct LevelMatching {
  // Whether any two representations of a number match. Otherwise "1.10" is not "1.1", and "042" is not "42".
  bool compares_values = false;
  // Of dates such as 03/04/05: "dmy", "mdy", "ymd" or empty.
  std::string_view date_order;
};

// For each of `levels`, its index in `known`, or one of the constants above. Equal text matches first. Then
// come the differences that exports introduce: padding, composed accents, TRUE for true or 1, 7.0 for 7,
// 7 for 007, the decimal mark, and a date's format.
[[nodiscard]] std::vector<std::int32_t> match_levels(std::span<const std::string> known,
                                                     std::span<const std::string> levels,
                                                     const LevelMatching& matching);

// "7.0" and "7,00" as "7". Other text as it is.
[[nodiscard]] std::string_view strip_zero_fraction(std::string_view text);

}  // namespace foldwise
