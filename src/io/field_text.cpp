#include "io/field_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/string_format.h"

namespace foldwise {
namespace {

using namespace std::string_view_literals;

std::string normalize_unicode(std::string_view text, int extra_options) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | extra_options);
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), text.size(), &mapped, options);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return length < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), length);
}

unsigned char find_max_byte(std::string_view text) {
  unsigned char max_byte = 0;
  for (const unsigned char byte : text) max_byte = std::max(max_byte, byte);
  return max_byte;
}

}  // namespace

bool is_ascii(std::string_view text) { return find_max_byte(text) < 0x80; }

// Combining marks start at U+0300, whose first UTF-8 byte is 0xCC.
bool may_need_nfc(std::string_view text) { return find_max_byte(text) >= 0xCC; }

std::string normalize_to_nfc(std::string_view text) { return normalize_unicode(text, 0); }

std::string fold_case_and_width(std::string_view text) {
  return normalize_unicode(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
}

std::string_view trim_whitespace(std::string_view text) {
  constexpr std::array whitespace = {" "sv,  "\t"sv,     "\n"sv,     "\r"sv,
                                     "\0"sv, "\u00A0"sv, "\u202F"sv, "\u3000"sv};
  const auto is_visible_ascii = [](char byte) { return byte > ' ' && byte <= '~'; };
  while (!text.empty() && !(is_visible_ascii(text.front()) && is_visible_ascii(text.back()))) {
    const std::size_t previous_size = text.size();
    for (const std::string_view space : whitespace) {
      consume_prefix(text, space);
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
    if (text.size() == previous_size) break;
  }
  return text;
}

bool is_missing_token(std::string_view field, std::span<const std::string> extra_tokens) {
  constexpr std::array tokens = {""sv,    "NA"sv,  "?"sv,    "N/A"sv,  "n/a"sv, "null"sv, "NULL"sv,
                                 "NaN"sv, "nan"sv, "#N/A"sv, "<NA>"sv, "NaT"sv, "\\N"sv};
  constexpr std::size_t max_token_length = 4;
  return (field.size() <= max_token_length && std::ranges::contains(tokens, field)) ||
         std::ranges::contains(extra_tokens, field);
}

bool is_numeric_missing_token(std::string_view field) {
  constexpr std::array tokens = {"."sv, "na"sv, "n/a"sv, "n.a."sv, "nan"sv, "-nan"sv, "none"sv, "null"sv};
  constexpr std::size_t max_token_length = 4;
  return field.size() <= max_token_length && std::ranges::contains(tokens, to_lower_case(field));
}

}  // namespace foldwise
