#include "diagnostics/identifiers.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "core/string_format.h"
#include "diagnostics/levels.h"

namespace foldwise {
namespace {

constexpr std::size_t min_identifier_rows = 5;
// Up to this many levels make an ordinary category, however few rows each has.
constexpr std::size_t max_ordinary_levels = 20;

// The number of missing, repeated or out-of-order values that an identifier of `row_count` rows may have.
std::size_t get_max_exceptions(std::size_t row_count) {
  constexpr std::size_t min_row_count = 15;
  return row_count < min_row_count ? 0 : divide_round_up(row_count, 20);
}

// Whether `exception_count` exceptions in the first `row` rows rule an identifier out. The second bound ends
// the scan of an ordinary column early.
bool has_too_many_exceptions(std::size_t exception_count, std::size_t row, std::size_t max_exceptions) {
  return exception_count > std::min(max_exceptions, 200 + row / 4);
}

// Whether the values are 0, 1, ... or 1, 2, ... in any order.
bool is_row_number(const Column& column) {
  const std::size_t row_count = column.size();
  const std::size_t max_exceptions = get_max_exceptions(row_count);
  // Duplicated rows repeat their numbers. Random integers that fill their range repeat far more often.
  const std::size_t max_repeats = row_count >= 100 ? row_count / 4 : max_exceptions;
  std::vector<bool> is_seen(row_count + max_exceptions + 1, false);
  std::size_t missing_count = 0;
  std::size_t exception_count = 0;
  double highest = 0;
  for (std::size_t row = 0; row < row_count; ++row) {
    const double value = column.numbers[row];
    if (std::isnan(value)) {
      ++missing_count;
    } else if (value != std::floor(value)) {
      return false;
    } else if (value < 0 || value >= is_seen.size() || is_seen[static_cast<std::size_t>(value)]) {
      ++exception_count;
    } else {
      is_seen[static_cast<std::size_t>(value)] = true;
      highest = std::max(highest, value);
    }
    if (has_too_many_exceptions(exception_count, row, max_repeats) || missing_count > 3 * max_exceptions)
      return false;
  }
  // A complete sequence that starts elsewhere, such as ages from 2, is a quantity.
  if (missing_count + exception_count == 0 && !is_seen[0] && !is_seen[1]) return false;
  if (exception_count > max_exceptions) return highest <= row_count - exception_count + max_exceptions;
  return max_exceptions > 0 || !(is_seen.front() && is_seen.back());
}

// Whether the values are integers that increase from row to row.
bool is_increasing_sequence(const Column& column) {
  const std::size_t max_exceptions = get_max_exceptions(column.size());
  std::size_t exception_count = 0;
  double previous = -INFINITY;
  for (std::size_t row = 0; row < column.size(); ++row) {
    const double value = column.numbers[row];
    exception_count += value > previous ? 0 : 1;
    if (value > std::floor(value) || has_too_many_exceptions(exception_count, row, max_exceptions))
      return false;
    if (!std::isnan(value)) previous = value;
  }
  return true;
}

std::optional<std::string> describe_uniqueness(std::size_t distinct_count, std::size_t value_count) {
  if (value_count < min_identifier_rows || distinct_count + get_max_exceptions(value_count) < value_count)
    return std::nullopt;
  return distinct_count == value_count ? "every row has a different value"
                                       : "nearly every row has a different value";
}

std::optional<std::string> describe_sparse_levels(std::size_t distinct_count, std::size_t value_count) {
  if (distinct_count <= max_ordinary_levels || 2 * distinct_count <= value_count) return std::nullopt;
  return "most rows have a value of their own";
}

bool has_id_word(const Column& column) { return std::ranges::contains(split_name(column.name), "id"); }

std::optional<std::string> find_numeric_id_reason(const Column& column) {
  if (is_row_number(column)) return "it numbers the rows";
  // A file with no header has no column names, so only the order of the values is evidence.
  if (column.is_unnamed ? !is_increasing_sequence(column)
                        : !is_named_like_identifier(column) && !has_id_word(column))
    return std::nullopt;
  std::vector<double> values;
  for (std::size_t row = 0; row < column.size(); ++row) {
    const double value = column.numbers[row];
    if (value > std::floor(value)) return std::nullopt;
    if (!std::isnan(value)) values.push_back(value);
  }
  const std::size_t value_count = values.size();
  // A few values of a mostly empty column differ by chance.
  if (value_count < std::min(column.size() / 2, 2 * max_ordinary_levels)) return std::nullopt;
  const std::size_t distinct_count = label_by_value(std::move(values)).count;
  if (auto reason = describe_uniqueness(distinct_count, value_count)) return reason;
  // "number" and "index" also name quantities, so only "id" tolerates many repeats.
  return has_id_word(column) ? describe_sparse_levels(distinct_count, value_count) : std::nullopt;
}

// The mean of `measure` over at most about 1,000 evenly spaced levels.
double average_over_levels(std::span<const std::string> levels, const auto& measure) {
  const std::size_t stride = divide_round_up(levels.size(), 1000);
  double sum = 0;
  for (std::size_t index = 0; index < levels.size(); index += stride) sum += measure(levels[index]);
  return levels.empty() ? 0 : sum / divide_round_up(levels.size(), stride);
}

double count_words(const std::string& text) { return 1 + std::ranges::count(text, ' '); }

std::optional<std::string> find_text_id_reason(const Column& column) {
  const std::size_t level_count = column.levels.size();
  const std::size_t value_count = column.size() - std::ranges::count(column.codes, missing_code);
  constexpr double min_sentence_words = 8;
  if (level_count > max_ordinary_levels &&
      average_over_levels(column.levels, count_words) >= min_sentence_words)
    return "it is free text";
  if (auto reason = describe_uniqueness(level_count, value_count)) return reason;
  return describe_sparse_levels(level_count, value_count);
}

}  // namespace

bool is_named_like_identifier(const Column& column) {
  const std::string name = to_lower_case(column.name);
  if (column.is_unnamed || name.starts_with("unnamed")) return true;
  constexpr auto endings =
      std::to_array<std::string_view>({"id", "index", "idx", "key", "no", "nr", "number", "row"});
  return std::ranges::any_of(endings, [&](std::string_view ending) {
    if (!name.ends_with(ending)) return false;
    const std::size_t start = name.size() - ending.size();
    return start == 0 || std::isalpha(static_cast<unsigned char>(name[start - 1])) == 0 ||
           (column.name[start] != name[start] && column.name[start - 1] == name[start - 1]);
  });
}

bool is_named_with(const Column& column, std::initializer_list<std::string_view> words) {
  std::string name = to_lower_case(column.name);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
  const std::vector<std::string> parts = split_string(name, ' ');
  return std::ranges::find_first_of(parts, words) != parts.end();
}

std::vector<std::string> split_name(std::string_view name) {
  std::string spaced;
  unsigned char previous = ' ';
  for (const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && std::islower(previous) != 0) spaced += ' ';
    spaced += std::isalpha(letter) != 0 || letter >= 0x80 ? static_cast<char>(letter) : ' ';
    previous = letter;
  }
  std::vector<std::string> words = split_string(to_lower_case(spaced), ' ');
  std::erase(words, "");
  return words;
}

bool is_free_text(std::span<const std::string> levels, std::size_t row_count) {
  constexpr double min_words = 4;
  constexpr std::size_t max_rows_per_level = 5;
  return levels.size() > max_ordinary_levels && max_rows_per_level * levels.size() > row_count &&
         average_over_levels(levels, count_words) >= min_words;
}

bool is_surrogate_key(const Column& column) {
  const auto is_token = [](const std::string& level) {
    const double word_count = count_words(level);
    return word_count == 1 || (word_count == 2 && level.find_first_of("0123456789") != std::string::npos);
  };
  return find_identifier_reason(column) &&
         (column.kind == ColumnKind::number || average_over_levels(column.levels, is_token) > 0.5);
}

std::optional<std::string> find_identifier_reason(const Column& column) {
  if (column.size() < min_identifier_rows || column.kind == ColumnKind::date) return std::nullopt;
  return column.kind == ColumnKind::number ? find_numeric_id_reason(column) : find_text_id_reason(column);
}

}  // namespace foldwise
