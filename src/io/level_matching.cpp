#include "io/level_matching.h"

#include <algorithm>
#include <unordered_map>

#include "core/function_ref.h"
#include "core/string_format.h"
#include "io/date_parser.h"
#include "io/dates.h"
#include "io/field_text.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

std::string make_text_key(std::string_view level) {
  const std::string_view text = strip_zero_fraction(trim_whitespace(level));
  if (const std::optional<double> boolean = parse_boolean(text)) return format_shortest(*boolean);
  std::string key = may_need_nfc(text) ? normalize_to_nfc(text) : std::string(text);
  if (key.contains(',') && !parse_formatted_number(key, '.') && parse_formatted_number(key, ','))
    std::ranges::replace(key, ',', '.');
  return key;
}

// Empty if the level is neither a date nor, with `includes_numbers`, a number.
std::string make_value_key(std::string_view level, bool includes_numbers, std::string_view date_order) {
  const std::string_view text = trim_whitespace(level);
  if (const std::optional<ParsedDate> date = parse_date_fields(text)) {
    const std::optional<DateOrder> order = parse_date_order(date_order);
    const std::optional<double> days = order ? date->to_days(*order) : parse_date(text);
    return days ? format_date(*days) : "";
  }
  if (!includes_numbers) return {};
  std::optional<ParsedNumber> number = parse_formatted_number(text, '.');
  if (!number) number = parse_formatted_number(text, ',');
  return number ? format_shortest(number->value) : "";
}

}  // namespace

std::optional<double> parse_boolean(std::string_view text) {
  if (text.size() != 4 && text.size() != 5) return std::nullopt;
  const std::string word = to_lower_case(text);
  if (word != "true" && word != "false") return std::nullopt;
  return word == "true" ? 1 : 0;
}

std::string_view strip_zero_fraction(std::string_view text) {
  const std::size_t mark = text.find_last_not_of('0');
  if (mark == std::string_view::npos || mark + 1 == text.size()) return text;
  std::string_view digits = text.substr(0, mark);
  consume_prefix(digits, "-");
  // "7,000" may have a thousands mark.
  const bool is_decimal_mark = text[mark] == '.' || (text[mark] == ',' && text.size() - mark != 4);
  return is_decimal_mark && is_digits(digits) ? text.substr(0, mark) : text;
}

std::vector<std::int32_t> match_levels(std::span<const std::string> known,
                                       std::span<const std::string> levels, const LevelMatching& matching) {
  using GetKey = FunctionRef<std::string(std::string_view)>;
  std::vector<std::int32_t> matches(levels.size(), unmatched_level);
  // An empty key matches nothing.
  const auto match_by = [&](GetKey get_known_key, GetKey get_key) {
    if (!std::ranges::contains(matches, unmatched_level)) return;
    std::unordered_map<std::string, std::int32_t> index_by_key;
    for (std::size_t index = 0; index < known.size(); ++index) {
      const auto [entry, is_new] = index_by_key.try_emplace(get_known_key(known[index]), index);
      if (!is_new) entry->second = ambiguous_level;
    }
    index_by_key.erase("");
    for (std::size_t index = 0; index < levels.size(); ++index) {
      if (matches[index] != unmatched_level) continue;
      const auto found = index_by_key.find(get_key(levels[index]));
      if (found != index_by_key.end()) matches[index] = found->second;
    }
  };
  const auto copy_text = [](std::string_view level) { return std::string(level); };
  const auto get_text_key = [](std::string_view level) { return make_text_key(level); };
  match_by(copy_text, copy_text);
  match_by(get_text_key, get_text_key);
  // A plain integer is what a spreadsheet or a data frame makes of a code that it took for a number.
  match_by([&](std::string_view level) { return make_value_key(level, true, matching.date_order); },
           [&](std::string_view level) {
             return make_value_key(
                 level, matching.compares_values || is_canonical_integer(strip_zero_fraction(level)),
                 matching.date_order);
           });
  return matches;
}

}  // namespace foldwise
