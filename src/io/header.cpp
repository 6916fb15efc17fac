#include "io/header.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "io/field_text.h"
#include "io/numbers.h"
#include "io/parse_column.h"

namespace foldwise {
namespace {

// Scores are natural logarithms of likelihood ratios: above zero for data, below zero for a header.
constexpr double recurrence_score = 3;
constexpr double same_shape_score = 2;
constexpr double other_shape_score = -4;
constexpr double blank_score = -2;
// Minimum sample size for a reliable column profile.
constexpr std::size_t min_profile_fields = 8;

// Years, wavelengths and the 0, 1, 2 of an unnamed data frame are names, though they are numbers.
bool is_label_sequence(const PreviewRow& row, std::span<const std::size_t> columns) {
  std::vector<double> numbers;
  for (const std::size_t column : columns) {
    if (const std::optional<double> number = parse_number(row.get_field(column))) numbers.push_back(*number);
  }
  const auto is_year = [](double number) {
    return number >= 1900 && number < 2100 && number == std::floor(number);
  };
  if (numbers.size() < 2 || numbers[1] <= numbers[0]) return false;
  if (std::ranges::all_of(numbers, is_year)) return true;
  if (numbers.size() < 3) return false;
  const double step = numbers[1] - numbers[0];
  const auto is_uneven = [&](double left, double right) {
    return std::abs(right - left - step) > 1e-6 * step;
  };
  const bool starts_like_names = numbers[0] == 0 || numbers[0] >= 100 || numbers.size() > 5;
  return starts_like_names && std::ranges::adjacent_find(numbers, is_uneven) == numbers.end();
}

// How the fields of one row compare with the columns below them.
struct FirstRowEvidence {
  std::size_t words_above_values = 0;
  std::size_t recurring_words = 0;
  std::vector<std::size_t> values_above_values;
};

FirstRowEvidence collect_first_row_evidence(PreviewRows rows, const ReadOptions& options) {
  const PreviewRow& first = rows.front();
  FirstRowEvidence evidence;
  for (std::size_t column = 0; column < first.fields.size(); ++column) {
    std::size_t value_count = 0;
    std::size_t word_count = 0;
    bool is_recurring = false;
    for (const PreviewRow& row : rows.subspan(1)) {
      const FieldKind content = classify_field(row.get_field(column), options.missing);
      value_count += content == FieldKind::value ? 1 : 0;
      word_count += content == FieldKind::word ? 1 : 0;
      is_recurring |= content == FieldKind::word && row.fields[column] == first.fields[column] &&
                      row.fields != first.fields;
    }
    const FieldKind content = classify_field(first.fields[column], options.missing);
    if (is_recurring) ++evidence.recurring_words;
    if (value_count > word_count && content == FieldKind::word && !is_recurring)
      ++evidence.words_above_values;
    if (value_count >= word_count && content == FieldKind::value)
      evidence.values_above_values.push_back(column);
  }
  return evidence;
}

// Whether `column` has dates, fractions or many distinct numbers, and no text. Text above such values cannot
// be a category level, as "5more" is above 2 and 4.
bool has_measurements(PreviewRows rows, std::size_t column, const ReadOptions& options) {
  constexpr std::size_t max_code_count = 10;
  std::set<std::string_view> codes;
  bool has_other_values = false;
  for (const PreviewRow& row : rows) {
    const std::string_view field = row.get_field(column);
    const FieldKind content = classify_field(field, options.missing);
    if (content == FieldKind::word) return false;
    if (content != FieldKind::value) continue;
    codes.insert(field);
    has_other_values |= !std::ranges::all_of(field, is_digit);
  }
  return has_other_values || codes.size() > max_code_count;
}

// True for codes and addresses, false for most column names.
bool has_code_shape(std::string_view field) {
  return field.find_first_of("0123456789@") != std::string_view::npos;
}

// Statistics of one column's fields below the row that is being classified.
class ColumnProfile {
 public:
  ColumnProfile(PreviewRows rows, std::size_t column, const ReadOptions& options) {
    std::string_view previous;
    for (const PreviewRow& row : rows) {
      const std::string_view field = row.get_field(column);
      const FieldKind content = classify_field(field, options.missing);
      missing_count_ += content == FieldKind::empty ? 1 : 0;
      if (content == FieldKind::empty) continue;
      ++field_count_;
      ++counts_[field];
      word_count_ += content == FieldKind::word ? 1 : 0;
      code_count_ += has_code_shape(field) ? 1 : 0;
      run_count_ += std::exchange(previous, field) != field ? 1 : 0;
      min_length_ = std::min(min_length_, field.size());
      max_length_ = std::max(max_length_, field.size());
    }
  }

  [[nodiscard]] bool is_mostly_text() const { return 2 * word_count_ > field_count_; }
  [[nodiscard]] bool has_text() const { return word_count_ > 0; }
  [[nodiscard]] bool contains(std::string_view field) const { return counts_.contains(field); }
  [[nodiscard]] std::size_t count_occurrences(std::string_view field) const {
    return contains(field) ? counts_.at(field) : 0;
  }
  [[nodiscard]] bool has_no_missing_values() const {
    return missing_count_ == 0 && field_count_ >= min_profile_fields;
  }
  // A survey's check box: empty, or the option's text, which its second header row has too.
  [[nodiscard]] bool is_check_box() const { return counts_.size() == 1 && missing_count_ > 0; }

  [[nodiscard]] double score_field(std::string_view field) const {
    if (field_count_ < min_profile_fields) return 0;
    if (contains(field)) return recurrence_score;
    // In a sorted column the first value may be the last of its run, and two such columns are not
    // independent.
    const bool is_sorted = run_count_ == counts_.size();
    const auto singleton_count = std::ranges::count(counts_ | std::views::values, 1UZ);
    const double novelty_score = std::log((singleton_count + 0.5) / (field_count_ + 1));
    const double score = is_sorted ? std::max(novelty_score, -3.0) : novelty_score;
    if (code_count_ < field_count_) return score;
    if (!has_code_shape(field)) return std::min(score, other_shape_score);
    return field.size() >= min_length_ && field.size() <= max_length_ ? score + same_shape_score : score;
  }

 private:
  std::map<std::string_view, std::size_t> counts_;
  std::size_t field_count_ = 0;
  std::size_t word_count_ = 0;
  std::size_t code_count_ = 0;
  std::size_t missing_count_ = 0;
  std::size_t run_count_ = 0;
  std::size_t min_length_ = std::string_view::npos;
  std::size_t max_length_ = 0;
};

// Log likelihood ratio of data against header, from the text columns only.
double score_first_row(PreviewRows rows, const ReadOptions& options) {
  const PreviewRow& first = rows.front();
  // Concatenated files repeat their header. Those duplicates are no evidence, unless the words occur in other
  // rows too.
  const std::size_t duplicate_count = std::ranges::count(rows.subspan(1), first.fields, &PreviewRow::fields);
  const bool has_rare_duplicates = first.fields.size() > 1 && 10 * duplicate_count < rows.size();
  double score = 0;
  for (std::size_t column = 0; column < first.fields.size(); ++column) {
    if (classify_field(first.fields[column], options.missing) != FieldKind::word) continue;
    const ColumnProfile profile(rows.subspan(1), column, options);
    const bool is_only_in_duplicates =
        duplicate_count > 0 && profile.count_occurrences(first.fields[column]) == duplicate_count;
    if (profile.is_mostly_text() && !(is_only_in_duplicates && has_rare_duplicates))
      score += profile.score_field(first.fields[column]);
  }
  return score;
}

bool has_values(const PreviewRow& row, const ReadOptions& options) {
  return std::ranges::any_of(row.fields, [&](const std::string& field) {
    return classify_field(field, options.missing) == FieldKind::value;
  });
}

// Detects units or descriptions under the header. A single word may be a typo, and becomes a type error
// instead.
bool starts_with_units(PreviewRows rows, const ReadOptions& options,
                       std::span<const ColumnDeclaration> declarations) {
  if (rows.size() < 3) return false;
  const FirstRowEvidence evidence = collect_first_row_evidence(rows, options);
  if (evidence.words_above_values < 2 || evidence.recurring_words > 0) return false;
  const std::vector<std::string>& fields = rows.front().fields;
  for (std::size_t column = 0; column < fields.size(); ++column) {
    if (column < declarations.size() && declarations[column].expects_kind(ColumnKind::category)) continue;
    if (classify_field(fields[column], options.missing) == FieldKind::word &&
        has_measurements(rows.subspan(1), column, options))
      return true;
  }
  return false;
}

// Whether `row` has no numbers, no word that is an answer in `body`, and at least two fields that are
// improbable as data.
bool is_survey_header(const PreviewRow& row, PreviewRows body, const ReadOptions& options) {
  constexpr std::size_t min_body_rows = 12;
  constexpr double max_word_score = -3;
  constexpr double max_total_score = -7;
  if (body.size() < min_body_rows) return false;
  double word_score = 0;
  std::size_t outlier_count = 0;
  std::size_t blank_count = 0;
  for (std::size_t column = 0; column < row.fields.size(); ++column) {
    const std::string& field = row.fields[column];
    const ColumnProfile profile(body, column, options);
    if (field.empty() && profile.has_no_missing_values()) ++blank_count;
    if (classify_field(field, options.missing) != FieldKind::word) continue;
    if (profile.contains(field)) {
      if (!profile.is_check_box()) return false;
    } else if (profile.is_mostly_text() || !profile.has_text()) {
      const double score = std::min(profile.score_field(field), 0.0);
      word_score += score;
      outlier_count += score <= blank_score ? 1 : 0;
    }
  }
  return outlier_count + blank_count >= 2 && word_score <= max_word_score &&
         word_score + blank_score * std::min(blank_count, 2UZ) <= max_total_score;
}

// Returns `data` if `row` has a training level, and `header` if it equals a training subheader.
RowKind compare_with_training(const PreviewRow& row, std::span<const ColumnDeclaration> declarations) {
  bool has_subheader_field = false;
  bool has_other_field = false;
  bool has_known_level = false;
  for (std::size_t column = 0; column < declarations.size(); ++column) {
    const ColumnFormat* const expected = declarations[column].expected;
    const std::string_view field = row.get_field(column);
    if (expected == nullptr || field.empty()) continue;
    const bool is_level = std::ranges::contains(expected->levels, field);
    const bool is_subheader = std::ranges::contains(expected->parse.subheaders, field);
    has_known_level |= is_level;
    has_subheader_field |= is_subheader && !is_level;
    has_other_field |= !is_subheader;
  }
  if (has_subheader_field && !has_other_field) return RowKind::header;
  return has_known_level ? RowKind::data : RowKind::ambiguous;
}

}  // namespace

RowKind classify_first_row(PreviewRows rows, const ReadOptions& options) {
  const PreviewRow& first = rows.front();
  const auto [words_above_values, recurring_words, values_above_values] =
      collect_first_row_evidence(rows, options);
  if (words_above_values > recurring_words) return RowKind::header;
  if (values_above_values.empty()) {
    const bool is_data = 2 * recurring_words > first.count_filled_fields() ||
                         (words_above_values == 0 && score_first_row(rows, options) > 0);
    return is_data ? RowKind::data : RowKind::ambiguous;
  }
  const bool is_only_sequence = rows.size() > 1 && is_label_sequence(first, values_above_values) &&
                                !is_label_sequence(rows[1], values_above_values);
  // A number such as 2020 can be a column name if the other fields are clearly not data.
  constexpr double max_header_score = -8;
  const bool has_only_new_words = recurring_words == 0 && score_first_row(rows, options) < max_header_score;
  return is_only_sequence || has_only_new_words ? RowKind::header : RowKind::data;
}

bool is_plausible_data(PreviewRows rows, const ReadOptions& options) {
  constexpr double min_score = -2.5;
  return score_first_row(rows, options) > min_score;
}

std::size_t count_subheader_rows(PreviewRows rows, const ReadOptions& options,
                                 std::span<const ColumnDeclaration> declarations) {
  // Qualtrics writes the questions, and then a row of import identifiers.
  constexpr std::size_t max_count = 2;
  std::size_t known_count = 0;
  std::size_t candidate_count = 0;
  for (const PreviewRow& row : rows.first(std::min(max_count, rows.size()))) {
    const RowKind kind = compare_with_training(row, declarations);
    if (kind == RowKind::header && known_count == candidate_count) {
      ++known_count;
    } else if (kind == RowKind::data || has_values(row, options)) {
      break;
    }
    ++candidate_count;
  }
  if (known_count > 0 || candidate_count == 0) return known_count;
  // --header says that there is one row of names.
  for (std::size_t count = options.header ? 0 : candidate_count; count > 0; --count) {
    const auto is_header = [&](const PreviewRow& row) {
      return is_survey_header(row, rows.subspan(count), options);
    };
    if (std::ranges::all_of(rows.first(count), is_header)) return count;
  }
  return starts_with_units(rows, options, declarations) ? 1 : 0;
}

}  // namespace foldwise
