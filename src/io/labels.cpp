#include "io/labels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "core/string_format.h"
#include "io/dates.h"
#include "io/field_text.h"
#include "io/level_matching.h"
#include "io/levels.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

// Beside numbers or yes and no, "NA" is how R and spreadsheets write a missing value.
bool is_name(std::string_view text) {
  constexpr auto boolean_tokens =
      std::to_array<std::string_view>({"yes", "no", "y", "n", "true", "false", "t", "f"});
  return classify_field(text, {}) != FieldKind::value &&
         !std::ranges::contains(boolean_tokens, to_lower_case(text));
}

bool is_abbreviation(std::string_view text) {
  return text.size() > 1 && is_name(text) &&
         std::ranges::all_of(text, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

// Whether "NA" is a name, as North America's is, in a column that was not declared as text.
bool is_na_a_label(std::span<const std::string_view> texts, const ParseContext& parse_context) {
  const Role role = parse_context.declaration.role;
  const bool is_text =
      role == Role::label || (parse_context.storage == ValueStorage::string && role != Role::value);
  if (!is_text && role != Role::classifier_target) return false;
  const auto is_blank = [](std::string_view text) { return text.empty(); };
  return !std::ranges::all_of(texts, is_blank) && std::ranges::all_of(texts, [&](std::string_view text) {
    return text.empty() || (is_text ? is_name(text) : is_abbreviation(text));
  });
}

}  // namespace

bool LabelEvidence::has_few_levels() const {
  constexpr std::size_t max_fractional_levels = 20;
  if (text_count <= max_fractional_levels) return 2 * text_count <= value_count;
  return has_only_integers && text_count <= max_text_count && 5 * text_count <= value_count;
}

LabelEvidence collect_label_evidence(const DictionaryColumn& encoded, std::span<const double> values,
                                     ColumnKind kind) {
  const std::vector<std::size_t> counts = count_text_occurrences(encoded);
  LabelEvidence evidence;
  std::unordered_map<double, std::string_view> text_by_value;
  bool has_canonical_integers = true;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const std::string_view text = encoded.texts[index];
    if (counts[index] == 0) continue;
    evidence.value_count += counts[index];
    const double value = values[index];
    if (std::isnan(value)) {
      ++evidence.text_count;
      continue;
    }
    const auto [first, is_new] = text_by_value.try_emplace(value, text);
    if (!is_new && first->second == text) continue;
    ++evidence.text_count;
    // Rounding writes both "0.0" and "-0.0".
    evidence.has_collisions |= !is_new && text.starts_with('-') == first->second.starts_with('-');
    evidence.has_only_integers &= value == std::floor(value);
    const std::string canonical = kind == ColumnKind::date ? format_date(value) : format_shortest(value);
    evidence.is_canonical &= text == canonical;
    has_canonical_integers &= value == std::floor(value) && strip_zero_fraction(text) == canonical;
  }
  evidence.is_canonical |= has_canonical_integers;
  return evidence;
}

bool has_zero_padded_codes(const DictionaryColumn& encoded) {
  if (std::ranges::none_of(encoded.texts, is_zero_padded)) return false;
  const std::vector<std::size_t> counts = count_text_occurrences(encoded);
  std::size_t value_count = 0;
  std::size_t padded_count = 0;
  std::size_t min_width = std::string_view::npos;
  std::size_t max_width = 0;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const std::string_view text = encoded.texts[index];
    if (counts[index] == 0 || is_numeric_missing_token(text)) continue;
    if (!is_digits(text)) return false;
    value_count += counts[index];
    padded_count += is_zero_padded(text) ? counts[index] : 0;
    min_width = std::min(min_width, text.size());
    max_width = std::max(max_width, text.size());
  }
  // One "05" among two-digit numbers is a typo.
  const bool has_fixed_width = min_width == max_width && (max_width > 2 || padded_count > 1);
  return padded_count > 0 && (has_fixed_width || 10 * padded_count >= value_count);
}

bool restore_missing_tokens(DictionaryColumn& encoded, std::span<const std::string_view> source_texts,
                            const ParseContext& parse_context) {
  const bool keeps_every_token = parse_context.declaration.role == Role::text && !parse_context.is_legacy;
  std::vector<std::size_t> token_indices;
  for (std::size_t index = 0; index < source_texts.size(); ++index) {
    if (!encoded.texts[index].empty()) continue;
    const std::string_view text = trim_whitespace(source_texts[index]);
    if (!text.empty() && (keeps_every_token || text == "NA") && !parse_context.is_declared_missing(text))
      token_indices.push_back(index);
  }
  if (token_indices.empty() || parse_context.is_legacy) return false;
  if (!keeps_every_token && !is_na_a_label(encoded.texts, parse_context)) return false;
  for (const std::size_t index : token_indices) encoded.texts[index] = trim_whitespace(source_texts[index]);
  return true;
}

void sort_levels_by_value(Column& column) {
  std::vector<double> values;
  for (const std::string& level : column.levels) {
    std::optional<ParsedNumber> number = parse_formatted_number(level, '.');
    if (!number) number = parse_formatted_number(level, ',');
    const std::optional<double> value = number ? number->value : parse_date(level);
    if (!value) return;
    values.push_back(*value);
  }
  std::vector<Row> order = make_indices(values.size());
  std::ranges::stable_sort(order, {}, [&](Row level) { return values[level]; });
  std::vector<std::int32_t> new_codes(order.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank)
    new_codes[order[rank]] = static_cast<std::int32_t>(rank);
  column.levels = gather_elements(column.levels, order);
  for (std::int32_t& code : column.codes) {
    if (code != missing_code) code = new_codes[code];
  }
}

}  // namespace foldwise
