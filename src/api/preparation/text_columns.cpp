#include "api/preparation/text_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/interruption.h"
#include "core/string_format.h"
#include "data/key_index.h"
#include "data/sparse_encoder.h"
#include "data/tokenizer.h"
#include "diagnostics/identifiers.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

// Whether the vocabulary of all the rows would have any term. The length of a number does not count.
bool has_recurring_term(const Column& column) {
  KeyIndex terms;
  std::vector<std::size_t> row_counts;
  std::vector<std::size_t> last_rows;
  bool is_found = false;
  for (std::size_t row = 0; row < column.size() && !is_found; ++row) {
    check_interruption();
    if (column.is_missing(row)) continue;
    visit_terms(column.levels[column.codes[row]], [&](std::string_view term) {
      if (term.starts_with('[')) return;
      const std::uint32_t index = terms.insert(compute_term_key(term));
      row_counts.resize(terms.size(), 0);
      last_rows.resize(terms.size(), column.size());
      if (std::exchange(last_rows[index], row) != row && ++row_counts[index] >= min_rows_per_term)
        is_found = true;
    });
  }
  return is_found;
}

// Over at most about 1,000 evenly spaced levels.
WordCounts compute_mean_word_counts(std::span<const std::string> levels) {
  const std::size_t stride = divide_round_up(levels.size(), 1000);
  const auto sample_size = static_cast<double>(divide_round_up(levels.size(), stride));
  WordCounts means;
  for (std::size_t index = 0; index < levels.size(); index += stride) {
    const WordCounts counts = count_text_words(levels[index]);
    means.word_count += counts.word_count / sample_size;
    means.capitalized_count += counts.capitalized_count / sample_size;
    means.lower_case_count += counts.lower_case_count / sample_size;
  }
  return means;
}

// Whether the levels differ only in their digits, as "entered on sheet 17" does from "entered on sheet 204".
bool is_numbered_template(std::span<const std::string> levels) {
  const auto remove_digits = [](std::string text) {
    std::erase_if(text, [](char character) { return character >= '0' && character <= '9'; });
    return text;
  };
  const std::string first = remove_digits(levels.front());
  return std::ranges::all_of(levels, [&](const std::string& level) { return remove_digits(level) == first; });
}

// The mean number of words from which values are sentences. Names and addresses have several words too.
double choose_min_word_count(const Column& column, const WordCounts& means) {
  constexpr auto label_words = std::to_array<std::string_view>(
      {"name", "names", "fullname", "address", "street", "location", "author", "id"});
  const std::vector<std::string> name_words = split_name(column.name);
  if (std::ranges::find_first_of(name_words, label_words) != name_words.end()) return 8;
  if (means.capitalized_count > 0.6 * means.word_count) return 6;
  // A script without letter case gives no evidence against names.
  return means.lower_case_count > 0.4 * means.word_count ? 2.9 : 3.9;
}

}  // namespace

bool is_text_column(const Column& column) {
  constexpr std::size_t max_category_levels = 20;
  constexpr std::size_t min_rows_per_category_level = 5;
  constexpr double min_long_sentence_words = 8;
  if (column.kind != ColumnKind::category || column.levels.empty()) return false;
  const std::size_t level_count = column.levels.size();
  if (level_count <= max_category_levels && !find_identifier_reason(column)) return false;
  const WordCounts means = compute_mean_word_counts(column.levels);
  if (means.word_count < choose_min_word_count(column, means) || is_numbered_template(column.levels))
    return false;
  const std::size_t value_count = column.size() - std::ranges::count(column.codes, missing_code);
  const bool has_repeated_levels = value_count >= min_rows_per_category_level * level_count;
  return (!has_repeated_levels || means.word_count >= min_long_sentence_words) && has_recurring_term(column);
}

void require_usable_text(const Table& table, const Column& column) {
  if (column.kind != ColumnKind::category) {
    throw InputError(fmt::format("{}: {} holds {}, so it cannot be free text. Take it out of --text.",
                                 table.name, quote_text(column.name),
                                 column.kind == ColumnKind::date ? "dates" : "numbers"));
  }
  if (has_recurring_term(column)) return;
  throw InputError(fmt::format(
      "{}: no word of {} occurs in {} or more rows, so its vocabulary would be empty. Take it out of --text.",
      table.name, quote_text(column.name), min_rows_per_term));
}

}  // namespace foldwise
