#include "api/preparation/classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "api/preparation/columns.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/level_matching.h"
#include "io/levels.h"

namespace foldwise {
namespace {

// Normalizes `text`: labels with equal keys denote the same class.
std::string make_class_key(std::string_view text) {
  constexpr std::size_t min_word_length = 3;
  text = strip_zero_fraction(text);
  const std::string key = make_similarity_key(text);
  const auto has_inner_capital = [](char before, char letter) {
    return before >= 'a' && before <= 'z' && letter >= 'A' && letter <= 'Z';
  };
  const bool is_word = (key.size() >= min_word_length || key == "y" || key == "n" || key == "no") &&
                       std::ranges::adjacent_find(text, has_inner_capital) == text.end();
  return is_word ? key : normalize_to_nfc(trim_whitespace(text));
}

void validate_class_count(const Table& table, const Column& column, std::size_t class_count,
                          std::size_t row_count) {
  if (class_count <= max_classes && (class_count < row_count || row_count <= 2)) return;
  throw InputError(
      fmt::format("{}: {} has {} in {}, too many to be classes (the limit is {}). Is it the right --target?",
                  table.name, quote_text(column.name), format_count(class_count, "different value"),
                  format_count(row_count, "row"), format_with_commas(max_classes)));
}

// For each label, the index of the most frequent label with the same class key.
std::vector<std::size_t> find_canonical_labels(std::span<const std::string> labels,
                                               std::span<const std::size_t> counts) {
  std::vector<std::size_t> frequency_order = make_indices<std::size_t>(labels.size());
  std::ranges::stable_sort(frequency_order, std::greater(), [&](std::size_t i) { return counts[i]; });
  std::map<std::string, std::size_t> canonical_by_key;
  std::vector<std::size_t> canonical_indices(labels.size());
  for (const std::size_t i : frequency_order)
    canonical_indices[i] = canonical_by_key.try_emplace(make_class_key(labels[i]), i).first->second;
  return canonical_indices;
}

}  // namespace

bool is_declared_categorical(const Table& table, const Options& options, const std::string& name) {
  return std::ranges::any_of(resolve_columns(table, options.columns.categorical),
                             [&](std::size_t index) { return table.columns[index].name == name; });
}

std::vector<std::string> find_classes(const Table& table, const Options& options, const Column& column,
                                      Rows rows, Diagnostics& diagnostics) {
  std::vector<std::size_t> counts(column.levels.size(), 0);
  for (const Row row : rows) ++counts[column.codes[row]];
  std::vector<std::string> labels;
  for (const auto& [level, count] : std::views::zip(column.levels, counts)) {
    if (count > 0) labels.push_back(level);
  }
  std::erase(counts, 0);
  validate_class_count(table, column, labels.size(), rows.size());
  for (const std::string& label : labels) {
    if (!is_missing_token(label, {})) continue;
    diagnostics.notes.push_back(
        fmt::format("Counted {0} as a class of {1}. If it means missing, use --missing {0}.",
                    quote_text(label), quote_text(column.name)));
  }
  if (is_declared_categorical(table, options, column.name)) return labels;

  std::vector<std::string> classes;
  std::vector<std::string> merged_labels;
  for (const auto& [label, canonical_index] :
       std::views::zip(labels, find_canonical_labels(labels, counts))) {
    if (label == labels[canonical_index]) {
      classes.push_back(label);
    } else {
      merged_labels.push_back(
          fmt::format("{} as {}", quote_text(label), quote_text(labels[canonical_index])));
    }
  }
  if (const std::string similar_labels = find_similar_levels(classes); !similar_labels.empty()) {
    // Case is significant in this column, so "Y" and "y" are distinct classes too.
    if (options.task.kind) return labels;
    throw InputError(
        fmt::format("{}: the target {} has both {}. If they are one class, spell them alike. If they are "
                    "two, say --task classification.",
                    table.name, quote_text(column.name), similar_labels));
  }
  if (!merged_labels.empty())
    diagnostics.notes.push_back(
        fmt::format("Counted {} in {}.", format_list(merged_labels), quote_text(column.name)));
  return classes;
}

std::vector<std::int32_t> encode_classes(const Schema& schema, const Column& column, Rows rows) {
  const CategoricalFeature classes{.levels = schema.classes};
  std::vector<std::int32_t> codes = compute_level_codes(classes, column, rows);
  if (column.kind != ColumnKind::category) return codes;
  std::multimap<std::string, std::int32_t> class_by_key;
  for (const auto& [code, name] : std::views::enumerate(schema.classes))
    class_by_key.emplace(make_class_key(name), code);
  std::map<std::int32_t, std::int32_t> class_by_level;
  for (auto&& [code, row] : std::views::zip(codes, rows)) {
    if (code != classes.get_unknown_level()) continue;
    const auto [known, is_new] = class_by_level.try_emplace(column.codes[row]);
    if (is_new) {
      const std::string key = make_class_key(column.levels[column.codes[row]]);
      if (class_by_key.count(key) != 1) break;
      known->second = class_by_key.find(key)->second;
    }
    code = known->second;
  }
  return codes;
}

}  // namespace foldwise
