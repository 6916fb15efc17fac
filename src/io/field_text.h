// Text utilities for one field: trimming, Unicode normalization and missing-value tokens.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

namespace foldwise {

[[nodiscard]] constexpr bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
[[nodiscard]] constexpr bool is_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

[[nodiscard]] constexpr bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}
// True for "007"; false for "0" and "07.5".
[[nodiscard]] constexpr bool is_zero_padded(std::string_view text) {
  return text.size() > 1 && text.front() == '0' && is_digits(text);
}
inline constexpr std::size_t max_exact_digits = 15;
// An integer that round-trips through a double to the same text.
[[nodiscard]] constexpr bool is_canonical_integer(std::string_view text) {
  return text.size() <= max_exact_digits && is_digits(text) && !is_zero_padded(text);
}

// Removes `prefix` from the front of `text`, if it is there.
constexpr bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

[[nodiscard]] bool is_ascii(std::string_view text);

// False if normalize_to_nfc certainly leaves `text` unchanged, as for ASCII and most Latin text.
[[nodiscard]] bool may_need_nfc(std::string_view text);

// Composes a letter and a combining accent, as macOS stores them, into one character.
[[nodiscard]] std::string normalize_to_nfc(std::string_view text);

// Equal for texts that differ only in letter case, or in forms such as full-width letters.
[[nodiscard]] std::string fold_case_and_width(std::string_view text);

// Whitespace includes no-break spaces and the NUL padding of fixed-width exports.
[[nodiscard]] std::string_view trim_whitespace(std::string_view text);

// Empty, NA, N/A, ?, null and similar, or one of the user's `extra_tokens`. `field` must be trimmed.
[[nodiscard]] bool is_missing_token(std::string_view field, std::span<const std::string> extra_tokens);

// Tokens that can be a category level ("None", "Na"), but mean missing in a numeric or date column.
[[nodiscard]] bool is_numeric_missing_token(std::string_view field);

}  // namespace foldwise
