#include "diagnostics/text_leaks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "core/string_format.h"
#include "data/sparse_block.h"
#include "data/tokenizer.h"
#include "diagnostics/term_frequencies.h"

namespace foldwise {
namespace {

bool has_term(const SparseBlock& text, Row row, std::uint32_t term) {
  return std::ranges::binary_search(get_sparse_row(*text.matrix, row).columns, term);
}

// The indices in `text` of the terms of `phrase`. Absent if it has none, or one that no row has.
std::optional<std::vector<std::uint32_t>> find_phrase_terms(const SparseBlock& text,
                                                            std::string_view phrase) {
  std::vector<std::uint32_t> terms;
  bool is_complete = true;
  visit_terms(phrase, [&](std::string_view term) {
    const std::optional<std::uint32_t> index = find_term_index(text, term);
    is_complete = is_complete && index;
    if (index) terms.push_back(*index);
  });
  return is_complete && !terms.empty() ? std::optional(terms) : std::nullopt;
}

// Whether the row has `number`: in its shortest form or with two decimals, with or without thousands marks.
// Punctuation separates terms, so the kind of mark does not matter.
bool mentions_number(const SparseBlock& text, Row row, double number) {
  constexpr double max_grouped = 1e15;
  const double magnitude = std::abs(number);
  const auto has_phrase = [&](const std::string& phrase) {
    const auto terms = find_phrase_terms(text, phrase);
    return terms &&
           std::ranges::all_of(*terms, [&](std::uint32_t term) { return has_term(text, row, term); });
  };
  if (magnitude >= max_grouped) return false;
  for (const std::string& digits : {fmt::format("{}", magnitude), fmt::format("{:.2f}", magnitude)}) {
    const std::string decimals = digits.substr(std::min(digits.find('.'), digits.size()));
    if (has_phrase(digits) ||
        (magnitude >= 1000 && has_phrase(format_with_commas(static_cast<std::size_t>(magnitude)) + decimals)))
      return true;
  }
  return false;
}

// The term of `candidates` with the fewest disagreements with the class, if they are under half its rows.
// Ties go to the shorter term. The counts are of rows with each term.
std::optional<std::uint32_t> choose_class_marker(const SparseBlock& text,
                                                 std::span<const std::uint32_t> candidates,
                                                 std::span<const std::uint32_t> class_counts,
                                                 std::span<const std::uint32_t> total_counts,
                                                 std::size_t class_size) {
  if (candidates.empty()) return std::nullopt;
  const auto count_errors = [&](std::uint32_t term) {
    return (class_size - class_counts[term]) + (total_counts[term] - class_counts[term]);
  };
  const std::uint32_t best = std::ranges::min(candidates, {}, [&](std::uint32_t term) {
    return std::tuple(count_errors(term), text.terms->get_term(term).size(), term);
  });
  return 2 * count_errors(best) < class_size ? std::optional(best) : std::nullopt;
}

}  // namespace

TextMarkers find_class_markers(const Dataset& data, const SparseBlock& text, Rows rows,
                               bool requires_class_names) {
  std::vector<std::vector<Row>> rows_by_class(data.schema.classes.size());
  for (const Row row : rows) {
    if (get_sparse_row(*text.matrix, row).size() > 0) rows_by_class[data.get_class(row)].push_back(row);
  }
  std::vector<Row> labels = make_indices(rows_by_class.size());
  std::ranges::stable_sort(labels, std::greater(), [&](Row label) { return rows_by_class[label].size(); });

  const std::vector<std::uint32_t> total_counts = count_rows_per_term(text, rows);
  std::vector<std::uint32_t> class_counts(total_counts.size(), 0);
  std::vector<char> is_marker(total_counts.size(), 0);
  TextMarkers markers;
  for (const Row label : labels) {
    std::vector<std::uint32_t> class_terms;
    for (const Row row : rows_by_class[label]) {
      for (const std::uint32_t term : get_sparse_row(*text.matrix, row).columns) {
        if (class_counts[term]++ == 0) class_terms.push_back(term);
      }
    }
    std::vector<std::uint32_t> name_terms;
    visit_terms(data.schema.classes[label], [&](std::string_view term) {
      if (const auto index = find_term_index(text, term)) name_terms.push_back(*index);
    });
    const auto marker = choose_class_marker(text, requires_class_names ? name_terms : class_terms,
                                            class_counts, total_counts, rows_by_class[label].size());
    if (marker) {
      is_marker[*marker] = 1;
      markers.terms.emplace_back(text.terms->get_term(*marker));
    }
    for (const std::uint32_t term : class_terms) class_counts[term] = 0;
  }
  if (markers.terms.empty()) return {};

  std::map<std::vector<std::uint32_t>, double> codes;
  for (const Row row : rows) {
    const SparseRow entries = get_sparse_row(*text.matrix, row);
    std::vector<std::uint32_t> present;
    std::ranges::copy_if(entries.columns, std::back_inserter(present),
                         [&](std::uint32_t term) { return is_marker[term] != 0; });
    markers.values.push_back(entries.size() == 0 ? missing
                                                 : codes.try_emplace(present, codes.size()).first->second);
  }
  return markers;
}

TextMarkers find_target_mentions(const Dataset& data, const SparseBlock& text, Rows rows) {
  constexpr double max_control_ratio = 0.3;
  TextMarkers mentions{std::vector(rows.size(), missing)};
  double own_count = 0;
  double control_count = 0;
  double pair_count = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const double target = data.target[rows[index]];
    if (!mentions_number(text, rows[index], target)) continue;
    mentions.values[index] = target;
    ++own_count;
    const Row other = rows[(index + 1) % rows.size()];
    if (data.target[other] == target) continue;
    ++pair_count;
    control_count += mentions_number(text, other, target) ? 1 : 0;
  }
  return control_count * rows.size() < max_control_ratio * own_count * pair_count ? mentions : TextMarkers();
}

}  // namespace foldwise
