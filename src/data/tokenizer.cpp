#include "data/tokenizer.h"

#include <utf8proc.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace foldwise {
namespace {

enum class CharacterClass : std::uint8_t {
  punctuation,
  space,
  letter,
  digit,
  apostrophe,
  mark,
  symbol,
  // A token by itself: an ideograph or a syllable, or a letter of an alphabet without spaces.
  syllable,
  unspaced_letter,
};

struct CodePointRange {
  std::int32_t first;
  std::int32_t last;
};

// Iteration marks and kana; Han; Yi; Hangul; compatibility ideographs; half-width kana; further Han.
constexpr auto syllable_ranges = std::to_array<CodePointRange>({{0x3005, 0x31FF},
                                                                {0x3400, 0x9FFF},
                                                                {0xA000, 0xA4CF},
                                                                {0xAC00, 0xD7AF},
                                                                {0xF900, 0xFAFF},
                                                                {0xFF66, 0xFF9F},
                                                                {0x20000, 0x3FFFF}});
// Thai and Lao; Tibetan and Myanmar; Khmer; the Tai scripts; Balinese; Javanese.
constexpr auto unspaced_letter_ranges = std::to_array<CodePointRange>({{0x0E00, 0x0EFF},
                                                                       {0x0F00, 0x109F},
                                                                       {0x1780, 0x17FF},
                                                                       {0x1950, 0x1AAF},
                                                                       {0x1B00, 0x1B7F},
                                                                       {0xA980, 0xA9DF}});

bool is_in_ranges(std::int32_t code_point, std::span<const CodePointRange> ranges) {
  return std::ranges::any_of(
      ranges, [&](CodePointRange range) { return code_point >= range.first && code_point <= range.last; });
}

constexpr std::array<CharacterClass, 128> ascii_classes = [] {
  std::array<CharacterClass, 128> classes{};
  for (int code = 'a'; code <= 'z'; ++code)
    classes[code] = classes[code - 'a' + 'A'] = CharacterClass::letter;
  for (int code = '0'; code <= '9'; ++code) classes[code] = CharacterClass::digit;
  for (const unsigned char code : std::string_view(" \t\n\r\f\v")) classes[code] = CharacterClass::space;
  for (const unsigned char code : std::string_view("!?%@#$")) classes[code] = CharacterClass::symbol;
  classes['\''] = CharacterClass::apostrophe;
  return classes;
}();

CharacterClass classify_code_point(std::int32_t code_point) {
  using enum CharacterClass;
  constexpr std::int32_t right_single_quote = 0x2019;
  if (code_point == right_single_quote) return apostrophe;
  switch (utf8proc_category(code_point)) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LL:
    case UTF8PROC_CATEGORY_LT:
      return letter;
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO:
    case UTF8PROC_CATEGORY_NL:
      if (is_in_ranges(code_point, syllable_ranges)) return syllable;
      return is_in_ranges(code_point, unspaced_letter_ranges) ? unspaced_letter : letter;
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_MC:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
      return mark;
    case UTF8PROC_CATEGORY_ND:
      return digit;
    case UTF8PROC_CATEGORY_SC:
    case UTF8PROC_CATEGORY_SO:
      return symbol;
    case UTF8PROC_CATEGORY_ZS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
      return space;
    default:
      return punctuation;
  }
}

struct Character {
  CharacterClass kind = CharacterClass::punctuation;
  std::int32_t code_point = 0;
  std::size_t byte_count = 1;
};

// An invalid byte, and the end of the text, read as punctuation.
Character read_character(std::string_view text, std::size_t offset) {
  if (offset >= text.size()) return {};
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(text.data()) + offset;
  if (*bytes < ascii_classes.size()) return {ascii_classes[*bytes], *bytes};
  std::int32_t code_point = 0;
  const std::ptrdiff_t byte_count = utf8proc_iterate(bytes, text.size() - offset, &code_point);
  return byte_count <= 0
             ? Character()
             : Character{classify_code_point(code_point), code_point, static_cast<std::size_t>(byte_count)};
}

std::string fold_text(std::string_view text) {
  std::string folded(text);
  unsigned char all_bits = 0;
  for (char& byte : folded) {
    all_bits |= byte;
    byte += byte >= 'A' && byte <= 'Z' ? 'a' - 'A' : 0;
  }
  if (all_bits < 0x80) return folded;
  std::uint8_t* mapped = nullptr;
  const std::ptrdiff_t size =
      utf8proc_map(reinterpret_cast<const std::uint8_t*>(folded.data()), folded.size(), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT |
                                                  UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
  const std::unique_ptr<std::uint8_t, void (*)(void*)> owner(mapped, std::free);
  // Invalid UTF-8 has only its ASCII letters folded.
  if (size >= 0) folded.assign(reinterpret_cast<const char*>(mapped), size);
  return folded;
}

class TermScanner {
 public:
  TermScanner(std::string_view text, FunctionRef<void(std::string_view)> visit)
      : text_(fold_text(text)), visit_(visit) {}

  void scan_text() {
    using enum CharacterClass;
    while (offset_ < text_.size()) {
      const Character next = read_character(text_, offset_);
      if (next.kind == letter || next.kind == digit) {
        scan_word();
      } else if (next.kind == syllable || next.kind == unspaced_letter) {
        scan_single_character(next);
      } else {
        if (next.kind == symbol) visit_(std::string_view(text_).substr(offset_, next.byte_count));
        if (next.kind != space) previous_.clear();
        run_length_ = 0;
        offset_ += next.byte_count;
      }
    }
  }

 private:
  void scan_word() {
    using enum CharacterClass;
    token_.clear();
    std::size_t digit_count = 0;
    for (Character next = read_character(text_, offset_);; next = read_character(text_, offset_)) {
      if (next.kind != digit && digit_count > 0) emit_digit_shape(std::exchange(digit_count, 0));
      if (next.kind == letter || next.kind == digit || next.kind == mark) {
        for (std::size_t i = 0; i < next.byte_count; ++i) token_ += text_[offset_ + i];
      } else if (next.kind == apostrophe && read_character(text_, offset_ + next.byte_count).kind == letter) {
        token_ += '\'';
      } else {
        break;
      }
      digit_count += next.kind == digit ? 1 : 0;
      offset_ += next.byte_count;
    }
    run_length_ = 0;
    emit_token(" ");
  }

  // The character's combining marks belong to it.
  void scan_single_character(const Character& character) {
    const std::size_t start = std::exchange(offset_, offset_ + character.byte_count);
    for (Character next; (next = read_character(text_, offset_)).kind == CharacterClass::mark;)
      offset_ += next.byte_count;
    token_.assign(text_, start, offset_ - start);
    if (character.kind == CharacterClass::unspaced_letter && run_length_ >= 2)
      visit_(std::string_view(text_).substr(run_starts_[0], offset_ - run_starts_[0]));
    run_starts_ = {run_starts_[1], start};
    emit_token(run_length_++ > 0 ? "" : " ");
  }

  void emit_token(std::string_view separator) {
    visit_(token_);
    if (!previous_.empty()) visit_(previous_.append(separator).append(token_));
    std::swap(previous_, token_);
  }

  void emit_digit_shape(std::size_t digit_count) {
    constexpr std::size_t min_digit_count = 3;
    if (digit_count >= min_digit_count) visit_("[" + std::to_string(digit_count) + " digits]");
  }

  std::string text_;
  FunctionRef<void(std::string_view)> visit_;
  std::size_t offset_ = 0;
  std::string token_;
  // Empty after punctuation.
  std::string previous_;
  // The number of adjacent single-character tokens before `offset_`, and the offsets of the last two.
  std::size_t run_length_ = 0;
  std::array<std::size_t, 2> run_starts_{};
};

}  // namespace

void visit_terms(std::string_view text, FunctionRef<void(std::string_view)> visit) {
  TermScanner(text, visit).scan_text();
}

std::uint64_t compute_term_key(std::string_view term) { return XXH3_64bits(term.data(), term.size()); }

WordCounts count_text_words(std::string_view text) {
  using enum CharacterClass;
  constexpr double syllables_per_word = 1.8;
  constexpr double letters_per_word = 3.5;
  WordCounts counts;
  // Of the current space-separated part.
  std::size_t letter_count = 0;
  std::size_t digit_count = 0;
  std::int32_t first_letter = 0;
  for (std::size_t offset = 0; offset <= text.size();) {
    const Character next = read_character(text, offset);
    if (next.kind == letter && letter_count++ == 0) first_letter = next.code_point;
    digit_count += next.kind == digit ? 1 : 0;
    if (next.kind == syllable) counts.word_count += 1 / syllables_per_word;
    if (next.kind == unspaced_letter) counts.word_count += 1 / letters_per_word;
    if (next.kind == space || offset == text.size()) {
      if (letter_count > 2 * digit_count) {
        ++counts.word_count;
        counts.capitalized_count += utf8proc_category(first_letter) == UTF8PROC_CATEGORY_LU ? 1 : 0;
        counts.lower_case_count += utf8proc_category(first_letter) == UTF8PROC_CATEGORY_LL ? 1 : 0;
      }
      letter_count = digit_count = 0;
    }
    offset += next.byte_count;
  }
  return counts;
}

}  // namespace foldwise
