#include "io/type_inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/parallel.h"
#include "core/random.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/labels.h"
#include "io/levels.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

constexpr std::size_t max_mismatched_words = 3;

// How many of a column's values parse as the attempted kind.
struct ParseCoverage {
  std::size_t parsed_count = 0;
  std::size_t mismatch_count = 0;
  // Counted only if some values parse and is_dominant() is false.
  std::size_t distinct_parsed_count = 0;
  std::size_t distinct_mismatch_count = 0;
  // An infinite number fits, but no model can use it.
  std::optional<std::size_t> first_unusable_text;

  [[nodiscard]] bool is_majority() const { return parsed_count > mismatch_count; }
  [[nodiscard]] bool is_dominant() const { return parsed_count >= 9 * mismatch_count; }
  // True for values with a few mismatches; false for codes of which some are all digits, such as ticket
  // numbers.
  [[nodiscard]] bool is_sufficient() const {
    constexpr std::size_t distinct_value_threshold = 10;
    if (parsed_count == 0) return false;
    if (is_dominant()) return true;
    if (distinct_mismatch_count <= max_mismatched_words)
      return is_majority() || distinct_parsed_count > distinct_value_threshold;
    return is_majority() && distinct_parsed_count >= 9 * distinct_mismatch_count;
  }
};

struct ParseAttempt {
  ColumnKind kind = ColumnKind::number;
  ParseResult result;
  ParseCoverage coverage;

  [[nodiscard]] bool has_type_error() const { return coverage.first_unusable_text || result.ambiguity; }
  [[nodiscard]] std::string_view get_kind_name() const {
    return kind == ColumnKind::date ? "date" : "number";
  }
};

ParseCoverage compute_coverage(const ParseResult& result, const DictionaryColumn& encoded,
                               std::span<const std::size_t> counts) {
  const auto is_parsed = [&](std::size_t index) { return !std::isnan(result.values[index]); };
  const auto is_present = [&](std::size_t index) {
    return counts[index] > 0 && (is_parsed(index) || !is_numeric_missing_token(encoded.texts[index]));
  };
  ParseCoverage coverage;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (!is_present(index)) continue;
    (is_parsed(index) ? coverage.parsed_count : coverage.mismatch_count) += counts[index];
    if (!std::isfinite(result.values[index]) && !coverage.first_unusable_text) {
      coverage.first_unusable_text = index;
    }
  }
  if (coverage.parsed_count == 0 || coverage.is_dominant()) return coverage;
  std::unordered_set<std::string_view> seen;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (is_present(index) && seen.insert(encoded.texts[index]).second)
      ++(is_parsed(index) ? coverage.distinct_parsed_count : coverage.distinct_mismatch_count);
  }
  return coverage;
}

// Avoids parsing every name or identifier. If most fields were numbers or dates, the sample would be
// classified as text with a probability below 1e-20.
bool is_text_in_sample(const DictionaryColumn& encoded) {
  constexpr std::size_t sample_size = 512;
  if (encoded.texts.size() < 4 * sample_size) return false;
  std::size_t value_count = 0;
  std::size_t word_count = 0;
  std::unordered_set<std::string_view> distinct_words;
  for (const Row row : Random(0, "words").sample_indices(encoded.codes.size(), sample_size)) {
    if (encoded.codes[row] == missing_code) continue;
    const std::string_view text = encoded.texts[encoded.codes[row]];
    const FieldKind content = classify_field(text, {});
    if (content == FieldKind::value) ++value_count;
    if (content != FieldKind::word) continue;
    ++word_count;
    distinct_words.insert(text);
  }
  return word_count >= sample_size / 4 && word_count >= 9 * value_count &&
         distinct_words.size() > max_mismatched_words;
}

// Long account numbers differ in digits that a double does not hold, and would become equal.
bool has_precision_collisions(std::span<const double> values, std::span<const std::string_view> texts) {
  std::unordered_map<double, std::string_view> text_by_value;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!std::isfinite(values[index]) || std::abs(values[index]) < max_exact_integer) continue;
    if (texts[index].find_first_not_of("0123456789.-") != std::string_view::npos) continue;
    if (text_by_value.try_emplace(values[index], texts[index]).first->second != texts[index]) return true;
  }
  return false;
}

void fill_values(const DictionaryColumn& encoded, std::vector<double> values,
                 const ParseContext& parse_context, Column& column) {
  if (column.kind == ColumnKind::number) {
    for (double& value : values) value = parse_context.mask_missing_number(value);
  }
  Buffer<double> numbers(encoded.codes.size());
  std::ranges::transform(encoded.codes, numbers.begin(),
                         [&](std::int32_t code) { return code == missing_code ? missing : values[code]; });
  column.numbers = NumericArray::from_buffer(std::move(numbers));
}

std::string format_mismatch_error(const Table& table, const Column& column, std::size_t row,
                                  std::string_view cause) {
  return format_value_error(
      table, column, row, cause,
      fmt::format("Correct it, or use --missing {0} to read it as missing, --categorical {1} or --drop {1}.",
                  quote_text(column.format_field(row)), quote_text(column.name)));
}

// Returns the better of the date and number parses.
ParseAttempt try_parse_values(const DictionaryColumn& encoded, const ParseContext& parse_context) {
  const ColumnFormat* const expected = parse_context.declaration.expected;
  if (expected == nullptr && is_text_in_sample(encoded)) return {};
  const std::vector<std::size_t> counts = count_text_occurrences(encoded);
  const auto try_parse_as = [&](ColumnKind kind) {
    const auto parse_column = kind == ColumnKind::date ? parse_date_column : parse_number_column;
    ParseAttempt attempt{.kind = kind, .result = parse_column(encoded.texts, counts, parse_context)};
    attempt.coverage = compute_coverage(attempt.result, encoded, counts);
    return attempt;
  };
  if (expected != nullptr) return try_parse_as(*expected->kind);
  ParseAttempt dates = try_parse_as(ColumnKind::date);
  if (dates.coverage.is_sufficient()) return dates;
  ParseAttempt numbers = try_parse_as(ColumnKind::number);
  if (!numbers.coverage.is_sufficient() && dates.coverage.parsed_count > numbers.coverage.parsed_count)
    return dates;
  return numbers;
}

// A sheet's text has "1.2340" for a stored 1.234, whose point would otherwise parse as a thousands mark.
std::string_view strip_sheet_padding(std::string_view text) {
  if (!text.ends_with('0') || !text.contains('.')) return text;
  const std::string_view unpadded = text.substr(0, text.size() - 1);
  return parse_number(unpadded) && parse_formatted_number(unpadded, ',') ? unpadded : text;
}

std::shared_ptr<const Column> copy_verbatim_text(DictionaryColumn encoded, ValueStorage storage) {
  if (storage == ValueStorage::sheet_value)
    std::ranges::transform(encoded.texts, encoded.texts.begin(), strip_sheet_padding);
  auto text = std::make_shared<Column>();
  fill_category(std::move(encoded), *text, LevelOrder::as_given);
  return text;
}

class ColumnTyper {
 public:
  ColumnTyper(DictionaryColumn encoded, const ParseContext& parse_context, const Table& table, Column& column)
      : encoded_(std::move(encoded)), parse_context_(parse_context), table_(table), column_(column) {}

  // Returns a note on the column's format.
  std::string assign_type() && {
    column_.format.storage = parse_context_.storage;
    const bool has_labelled_tokens = clear_missing_tokens();
    if (parse_context_.declaration.expects_kind(ColumnKind::category) || has_labelled_tokens) {
      fill_text(get_role() >= Role::label);
      return {};
    }
    ParseAttempt attempt = try_parse_values(encoded_, parse_context_);
    const bool is_empty =
        std::ranges::all_of(encoded_.texts, [](std::string_view text) { return text.empty(); });
    if (is_empty || parse_context_.declaration.expected != nullptr)
      return fill_values_or_error(std::move(attempt));

    if (!attempt.coverage.is_sufficient() ||
        has_precision_collisions(attempt.result.values, encoded_.texts)) {
      fill_text(is_declared_text());
      if (!attempt.coverage.is_majority()) return {};
      return attempt.coverage.mismatch_count > 0
                 ? fmt::format("a mix of {}s and words as text", attempt.get_kind_name())
                 : "very long numbers as text";
    }
    return get_role() == Role::value ? fill_values_or_error(std::move(attempt))
                                     : fill_labels_or_values(std::move(attempt));
  }

 private:
  [[nodiscard]] Role get_role() const { return parse_context_.declaration.role; }
  [[nodiscard]] bool is_declared_text() const {
    return get_role() == Role::label || get_role() == Role::text;
  }

  // Also trims the texts. Returns whether a token such as "NA" was kept as a label.
  bool clear_missing_tokens() {
    const bool may_keep_tokens =
        parse_context_.declaration.has_label_role() || parse_context_.storage == ValueStorage::string;
    if (may_keep_tokens || parse_context_.keeps_categories_exact) source_texts_ = encoded_.texts;
    parallel_for_blocks(encoded_.texts.size(), texts_per_task, [&](std::size_t begin, std::size_t end) {
      for (std::string_view& text : std::span(encoded_.texts).subspan(begin, end - begin)) {
        text = trim_whitespace(text);
        if (is_missing_token(text, parse_context_.missing)) text = {};
      }
    });
    if (!may_keep_tokens) return false;
    const bool has_restored = restore_missing_tokens(encoded_, source_texts_, parse_context_);
    return has_restored ||
           (get_role() == Role::text && std::ranges::any_of(encoded_.texts, is_numeric_missing_token));
  }

  // Nearly all texts parse as numbers or dates, but they may still be labels.
  std::string fill_labels_or_values(ParseAttempt attempt) {
    const bool is_string = parse_context_.storage == ValueStorage::string;
    const bool is_padded = attempt.kind == ColumnKind::number && has_zero_padded_codes(encoded_);
    const bool is_target = get_role() == Role::target || get_role() == Role::classifier_target;
    // Ratios and opening hours look like times of day, but have few levels and other forms among them.
    const bool may_be_ratios = attempt.has_type_error() && attempt.result.format.unit == clock_unit;
    if (is_padded && get_role() == Role::none) {
      fill_text(true);
      return "zero-padded codes as text";
    }
    if (!is_string && !is_padded && !may_be_ratios && get_role() <= Role::target)
      return fill_values_or_error(std::move(attempt));
    if (!is_declared_text() && encoded_.texts.size() > LabelEvidence::max_text_count)
      return fill_values_or_error(std::move(attempt));

    const LabelEvidence evidence = collect_label_evidence(encoded_, attempt.result.values, attempt.kind);
    if (!is_declared_text() && !evidence.has_few_levels()) return fill_values_or_error(std::move(attempt));
    const bool is_label = is_declared_text() || is_target;
    const bool allows_words = is_declared_text() || (is_target && is_string) || may_be_ratios;
    if (attempt.has_type_error() ? allows_words : evidence.has_collisions) {
      fill_text(true);
      return is_label ? "" : "codes as text";
    }
    if (is_label && !attempt.has_type_error()) {
      column_.format.keeps_text = true;
      if (!evidence.is_canonical) {
        Column text{.is_unnamed = column_.is_unnamed, .format = column_.format};
        fill_labels(encoded_, text);
        column_.source_text = std::make_shared<const Column>(std::move(text));
      }
    }
    return fill_values_or_error(std::move(attempt));
  }

  void fill_labels(DictionaryColumn encoded, Column& column) const {
    if (!parse_context_.missing.empty())
      std::ranges::replace_if(
          encoded.texts, [&](std::string_view text) { return parse_context_.is_declared_missing(text); },
          std::string_view());
    if (parse_context_.storage == ValueStorage::sheet_value)
      std::ranges::transform(encoded.texts, encoded.texts.begin(), strip_sheet_padding);
    if (parse_context_.keeps_categories_exact) {
      fill_category(std::move(encoded), column);
    } else {
      fill_category_from_file(std::move(encoded), column);
    }
    if (get_role() != Role::none) sort_levels_by_value(column);
  }

  void fill_text(bool keeps_text) {
    column_.format.keeps_text = keeps_text;
    if (parse_context_.keeps_categories_exact) encoded_.texts = std::move(source_texts_);
    fill_labels(std::move(encoded_), column_);
  }

  std::string fill_values_or_error(ParseAttempt attempt) {
    ParseResult& result = attempt.result;
    if (attempt.has_type_error()) {
      set_type_error(attempt);
      return {};
    }
    column_.kind = attempt.kind;
    if (result.date_order) column_.date_order = get_date_order_name(*result.date_order);
    result.format.storage = parse_context_.storage;
    result.format.keeps_text = column_.format.keeps_text;
    column_.format = std::move(result.format);
    if (!result.utc_offsets.empty()) {
      for (const std::int32_t code : encoded_.codes)
        column_.utc_offsets.push_back(code == missing_code ? 0 : result.utc_offsets[code]);
    }
    fill_values(encoded_, std::move(result.values), parse_context_, column_);
    return result.note;
  }

  void set_type_error(const ParseAttempt& attempt) {
    const std::optional<ParseResult::Ambiguity>& ambiguity = attempt.result.ambiguity;
    const std::size_t text_index = ambiguity ? ambiguity->text_index : *attempt.coverage.first_unusable_text;
    const std::size_t row =
        std::ranges::find(encoded_.codes, static_cast<std::int32_t>(text_index)) - encoded_.codes.begin();
    fill_category_from_file(std::move(encoded_), column_);
    const bool is_infinite = std::isinf(attempt.result.values[text_index]);
    const std::string cause =
        fmt::format("is not a {}", is_infinite ? "finite number" : attempt.get_kind_name());
    if (ambiguity) {
      column_.type_error = format_value_error(table_, column_, row, ambiguity->cause, ambiguity->hint);
    } else if (parse_context_.declaration.expected != nullptr) {
      column_.type_error =
          format_value_error(table_, column_, row, cause + " like those that the model learned from",
                             fmt::format("Correct it, or use --missing {} to read it as missing.",
                                         quote_text(column_.format_field(row))));
    } else {
      const std::string others = ", unlike " + format_count(attempt.coverage.parsed_count, "other cell");
      column_.type_error = format_mismatch_error(table_, column_, row, is_infinite ? cause : cause + others);
    }
  }

  DictionaryColumn encoded_;
  // The texts as they were read, where a later step may need them.
  Buffer<std::string_view> source_texts_;
  const ParseContext& parse_context_;
  const Table& table_;
  Column& column_;
};

}  // namespace

ParseContext make_parse_context(const ReadOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    throw InputError(fmt::format("--decimal must be a point or a comma, not \"{}\".", *options.decimal));
  }
  ParseContext parse_context{.required_decimal = options.decimal, .missing = options.missing};
  for (const std::string& token : options.missing) {
    std::optional<ParsedNumber> number = parse_formatted_number(token, options.decimal.value_or('.'));
    if (!number) number = parse_formatted_number(token, ',');
    if (number && number->unit.empty()) parse_context.missing_numbers.push_back(number->value);
  }
  parse_context.is_legacy = options.training_format && options.training_format->is_legacy;
  parse_context.date_order = parse_date_order(to_lower_case(options.date_order));
  if (!options.date_order.empty() && !parse_context.date_order) {
    throw InputError(
        fmt::format("--date-order must be dmy, mdy or ymd, not {}.", quote_text(options.date_order)));
  }
  return parse_context;
}

std::string infer_column_type(DictionaryColumn encoded, const ParseContext& parse_context, const Table& table,
                              Column& column) {
  if (parse_context.declaration.keeps_verbatim_text)
    column.verbatim_text = copy_verbatim_text(encoded, parse_context.storage);
  std::string note = ColumnTyper(std::move(encoded), parse_context, table, column).assign_type();
  // An identifier is copied as written, so its parse format is irrelevant. A date may still order the splits.
  if (parse_context.declaration.keeps_verbatim_text && parse_context.declaration.role == Role::none &&
      column.kind != ColumnKind::date)
    note.clear();
  return note;
}

std::string format_value_error(const Table& table, const Column& column, std::size_t row,
                               std::string_view cause, std::string_view hint) {
  return fmt::format("{}: {} in column {} {}. {}", table.format_source_location(row),
                     quote_text(column.format_field(row)), quote_text(column.name), cause, hint);
}

void make_names_unique(std::span<Column> columns) {
  // Names that the user wrote are claimed first, so that a generated one never displaces them.
  std::unordered_set<std::string> used_names;
  std::vector<std::size_t> to_rename;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    columns[index].is_unnamed = columns[index].name.empty();
    if (columns[index].is_unnamed || !used_names.insert(columns[index].name).second)
      to_rename.push_back(index);
  }
  std::unordered_map<std::string, std::size_t> duplicate_counts;
  for (const std::size_t index : to_rename) {
    std::string& name = columns[index].name;
    const std::string stem = name.empty() ? fmt::format("column {}", index + 1) : name;
    name = stem;
    while (!used_names.insert(name).second) name = fmt::format("{} ({})", stem, ++duplicate_counts[stem] + 1);
  }
}

}  // namespace foldwise
