#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/rows.h"
#include "core/string_format.h"
#include "io/field_text.h"
#include "io/level_matching.h"
#include "io/numbers.h"
#include "io/parse_column.h"

namespace foldwise {
namespace {

// Counts of fields that parse with only one decimal mark, and of those whose value depends on the mark.
struct DecimalMarkEvidence {
  std::size_t point_only_count = 0;
  std::size_t comma_only_count = 0;
  std::size_t ambiguous_count = 0;
  std::size_t first_ambiguous_index = 0;
  bool has_ambiguous_point = false;
  // The largest ambiguous value, if its mark is a thousands separator.
  double max_ambiguous_magnitude = 0;
  // Some field, such as 1.002.600, can only have points between its thousands.
  bool has_thousands_points = false;

  [[nodiscard]] bool is_mostly_ambiguous() const {
    return ambiguous_count > std::max(point_only_count, comma_only_count);
  }
  [[nodiscard]] std::optional<char> get_required_mark() const {
    if (point_only_count > comma_only_count) return '.';
    // One typo, such as 3,5 among values like 1.234, must not scale the other values by 1000.
    const bool may_be_typo = is_mostly_ambiguous() && has_ambiguous_point && !has_thousands_points;
    if (comma_only_count > point_only_count && !may_be_typo) return ',';
    return std::nullopt;
  }
};

DecimalMarkEvidence collect_mark_evidence(std::span<const std::string_view> texts,
                                          std::span<const std::size_t> counts) {
  DecimalMarkEvidence evidence;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    if (counts[index] == 0 || texts[index].find_first_of(".,") == std::string_view::npos) continue;
    const std::optional<ParsedNumber> with_point = parse_formatted_number(texts[index], '.');
    const std::optional<ParsedNumber> with_comma = parse_formatted_number(texts[index], ',');
    if (with_point && !with_comma) evidence.point_only_count += counts[index];
    if (with_comma && !with_point) {
      evidence.comma_only_count += counts[index];
      evidence.has_thousands_points |= with_comma->has_thousands_marks && texts[index].contains('.');
    }
    if (with_point && with_comma && with_point->value != with_comma->value) {
      if (evidence.ambiguous_count == 0) evidence.first_ambiguous_index = index;
      evidence.ambiguous_count += counts[index];
      evidence.max_ambiguous_magnitude = std::max(
          {evidence.max_ambiguous_magnitude, std::abs(with_point->value), std::abs(with_comma->value)});
      evidence.has_ambiguous_point |= with_comma->has_thousands_marks;
    }
  }
  return evidence;
}

std::optional<char> choose_decimal_mark(const DecimalMarkEvidence& evidence,
                                        const ParseContext& parse_context) {
  const std::optional<char> needed = evidence.get_required_mark();
  if (parse_context.file_decimal && (!needed || evidence.is_mostly_ambiguous()))
    return parse_context.file_decimal;
  if (needed) return needed;
  if (evidence.ambiguous_count == 0 || parse_context.separator == ',') return '.';
  return evidence.has_ambiguous_point && parse_context.separator != ';' ? std::optional('.') : std::nullopt;
}

// For new rows, which are often too few to disambiguate "2,500".
std::optional<char> choose_mark_from_training(const DecimalMarkEvidence& evidence,
                                              ParseContext parse_context) {
  const ColumnFormat& expected = *parse_context.declaration.expected;
  const std::optional<char> expected_mark = parse_context.get_expected_decimal();
  const std::optional<char> file_mark = parse_context.file_decimal;
  if (expected_mark) parse_context.file_decimal = expected_mark;
  const std::optional<char> mark = choose_decimal_mark(evidence, parse_context);
  const char ambiguous_mark = evidence.has_ambiguous_point ? '.' : ',';
  if (evidence.ambiguous_count == 0 || mark == ambiguous_mark || parse_context.has_changed_decimal)
    return mark;

  // `mark` implies thousands separators. That needs evidence if the training rows had none.
  const bool is_proven = mark && evidence.get_required_mark() == mark;
  const bool is_customary = parse_context.separator == ',' && mark == '.' && evidence.comma_only_count == 0;
  if (is_proven || is_customary || (expected_mark && expected.parse.has_thousands_marks)) return mark;
  // About the geometric mean of the two readings, which differ by a factor of 1000.
  constexpr double max_plausible_ratio = 30;
  if (expected.max_magnitude > 0 &&
      evidence.max_ambiguous_magnitude > max_plausible_ratio * expected.max_magnitude)
    return ambiguous_mark;
  return file_mark == mark || parse_context.separator == expected.parse.separator ? mark : std::nullopt;
}

// Chooses the column's unit, and sets values in any other unit to NaN. A unitless number is accepted among
// currency amounts, and zero in any unit; but 0.5 among values like 50% is ambiguous.
void resolve_unit(std::span<const std::string_view> units,
                  std::map<std::string_view, std::size_t> count_by_unit, const ColumnDeclaration& declaration,
                  ParseResult& result) {
  const std::string_view expected_unit =
      declaration.expected != nullptr ? std::string_view(declaration.expected->parse.unit) : "";
  for (std::size_t index = 0; index < units.size() && !expected_unit.empty() && !result.ambiguity; ++index) {
    if (units[index].empty() || units[index] == expected_unit) continue;
    result.ambiguity = {.text_index = index,
                        .cause = describe_unit_mismatch(units[index], expected_unit),
                        .hint = std::string(unit_mismatch_hint)};
  }
  const auto is_implied = [&](std::string_view unit) {
    return is_currency(unit) || (unit == expected_unit && unit != "%" && unit != clock_unit);
  };
  if (count_by_unit.size() == 2 && is_implied(count_by_unit.rbegin()->first)) count_by_unit.erase("");
  const std::string_view unit =
      std::ranges::max_element(count_by_unit, {}, [](const auto& entry) { return entry.second; })->first;
  const bool allows_unitless = is_implied(unit);
  for (std::size_t index = 0; index < units.size(); ++index) {
    const bool needs_no_unit = units[index].empty() && (allows_unitless || result.values[index] == 0);
    if (units[index] != unit && !needs_no_unit) result.values[index] = missing;
  }
  result.format.unit = unit;
}

}  // namespace

bool ParseContext::is_declared_missing(std::string_view text) const {
  if (std::ranges::contains(missing, text)) return true;
  return !missing_numbers.empty() &&
         std::ranges::contains(missing_numbers, parse_number(text).value_or(foldwise::missing));
}

std::optional<char> ParseContext::get_expected_decimal() const {
  // A workbook's stored numbers have no locale.
  if (required_decimal || has_changed_decimal || storage == ValueStorage::sheet_value) return std::nullopt;
  if (declaration.expected == nullptr || declaration.expected->parse.decimal_mark == 0) return std::nullopt;
  return declaration.expected->parse.decimal_mark;
}

std::optional<char> find_proven_decimal_mark(std::span<const std::string_view> fields) {
  const DecimalMarkEvidence evidence =
      collect_mark_evidence(fields, std::vector<std::size_t>(fields.size(), 1));
  return evidence.is_mostly_ambiguous() ? std::nullopt : evidence.get_required_mark();
}

std::string describe_unit_mismatch(std::string_view unit, std::string_view expected_unit) {
  return fmt::format("{}, but the training rows {}",
                     unit.empty() ? "has no unit" : "is in " + quote_text(unit),
                     expected_unit.empty() ? "had none" : "were in " + quote_text(expected_unit));
}

FieldKind classify_field(std::string_view field, std::span<const std::string> extra_missing_tokens) {
  if (parse_formatted_number(field, '.') || parse_formatted_number(field, ',') || parse_date_fields(field)) {
    return FieldKind::value;
  }
  return is_missing_token(field, extra_missing_tokens) || is_numeric_missing_token(field) ? FieldKind::empty
                                                                                          : FieldKind::word;
}

std::optional<char> infer_decimal_mark(std::span<const std::string_view> fields) {
  return collect_mark_evidence(fields, std::vector<std::size_t>(fields.size(), 1)).get_required_mark();
}

ParseResult parse_number_column(std::span<const std::string_view> texts, std::span<const std::size_t> counts,
                                const ParseContext& parse_context) {
  ParseResult result{.values = std::vector(texts.size(), missing)};
  std::optional<char> mark = parse_context.required_decimal;
  if (!mark) {
    const DecimalMarkEvidence evidence = collect_mark_evidence(texts, counts);
    const bool follows_training = parse_context.declaration.expected != nullptr && !parse_context.is_legacy;
    mark = follows_training ? choose_mark_from_training(evidence, parse_context)
                            : choose_decimal_mark(evidence, parse_context);
    if (!mark) {
      const std::string_view ambiguous_text = texts[evidence.first_ambiguous_index];
      result.ambiguity = {
          .text_index = evidence.first_ambiguous_index,
          .cause = fmt::format("could be {} or {}",
                               format_shortest(parse_formatted_number(ambiguous_text, '.')->value),
                               format_shortest(parse_formatted_number(ambiguous_text, ',')->value)),
          .hint = "Name the decimal mark with --decimal . or --decimal ,"};
    }
  }

  std::vector<std::string_view> units(texts.size());
  std::map<std::string_view, std::size_t> count_by_unit;
  bool has_thousands_marks = false;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    std::optional<ParsedNumber> number = parse_formatted_number(texts[index], mark.value_or('.'));
    if (!number && parse_context.declaration.expects_kind(ColumnKind::number))
      number =
          parse_boolean(texts[index]).transform([](double value) { return ParsedNumber{.value = value}; });
    if (!number || counts[index] == 0) continue;
    result.values[index] = number->value;
    units[index] = number->unit;
    count_by_unit[number->unit] += counts[index];
    has_thousands_marks |= number->has_thousands_marks;
  }
  if (count_by_unit.empty()) return result;

  resolve_unit(units, std::move(count_by_unit), parse_context.declaration, result);
  result.format.decimal_mark = mark.value_or('.');
  result.format.has_thousands_marks = has_thousands_marks;

  std::vector<std::string> notes;
  if (mark == ',' && parse_context.file_decimal != ',') notes.emplace_back("decimal commas");
  if (has_thousands_marks) notes.emplace_back("thousands marks");
  if (const std::string& unit = result.format.unit; !unit.empty())
    notes.push_back(unit == clock_unit ? "times as seconds" : "numbers in " + quote_text(unit));
  result.note = format_list(notes);
  return result;
}

}  // namespace foldwise
