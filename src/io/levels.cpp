#include "io/levels.h"

#include <fmt/core.h>

#include <algorithm>
#include <forward_list>
#include <unordered_map>

#include "core/parallel.h"
#include "core/rows.h"
#include "core/string_format.h"
#include "io/field_text.h"
#include "io/level_matching.h"
#include "io/text_sort.h"

namespace foldwise {
namespace {

// Replaces each case variant of true and false by its first occurrence.
void unify_boolean_case(std::span<std::string_view> texts) {
  if (!std::ranges::all_of(texts, [](auto text) { return text.empty() || parse_boolean(text); })) return;
  for (std::string_view& text : texts) text = *std::ranges::find(texts, text.size(), &std::string_view::size);
}

}  // namespace

std::vector<std::size_t> count_text_occurrences(const DictionaryColumn& encoded) {
  std::vector<std::size_t> counts(encoded.texts.size());
  for (const std::int32_t code : encoded.codes) {
    if (code != missing_code) ++counts[code];
  }
  for (std::size_t code = 0; code < counts.size(); ++code) {
    if (encoded.texts[code].empty()) counts[code] = 0;
  }
  return counts;
}

void fill_category(DictionaryColumn encoded, Column& column, LevelOrder order) {
  std::vector<std::int32_t> level_by_code(encoded.texts.size(), missing_code);
  for (const std::int32_t code : encoded.codes) {
    if (code != missing_code) level_by_code[code] = 0;
  }
  std::vector<TextSortEntry> used;
  used.reserve(encoded.texts.size());
  for (std::size_t code = 0; code < encoded.texts.size(); ++code) {
    if (encoded.texts[code].empty()) level_by_code[code] = missing_code;
    if (level_by_code[code] == missing_code) continue;
    const bool is_duplicate = order == LevelOrder::as_given && !used.empty() &&
                              encoded.texts[used.back().code] == encoded.texts[code];
    used.push_back({.code = static_cast<std::uint32_t>(code), .is_duplicate = is_duplicate});
  }
  if (order == LevelOrder::alphabetical) sort_by_text(used, encoded.texts);

  // Compacts the first entry of each run of equal texts to the index of its level.
  std::size_t level_count = 0;
  for (const TextSortEntry text : used) {
    if (!text.is_duplicate) used[level_count++] = text;
    level_by_code[text.code] = static_cast<std::int32_t>(level_count - 1);
  }
  column.kind = ColumnKind::category;
  column.levels.resize(level_count);
  parallel_for_blocks(level_count, texts_per_task, [&](std::size_t begin, std::size_t end) {
    constexpr std::size_t prefetch_distance = 16;
    for (std::size_t level = begin; level < end; ++level) {
      if (level + 2 * prefetch_distance < end)
        __builtin_prefetch(&encoded.texts[used[level + 2 * prefetch_distance].code]);
      if (level + prefetch_distance < end)
        __builtin_prefetch(encoded.texts[used[level + prefetch_distance].code].data());
      column.levels[level] = std::string(encoded.texts[used[level].code]);
    }
  });
  column.codes = std::move(encoded.codes);
  for (std::int32_t& code : column.codes) {
    if (code != missing_code) code = level_by_code[code];
  }
}

void fill_category_from_file(DictionaryColumn encoded, Column& column) {
  unify_boolean_case(encoded.texts);
  std::vector<std::forward_list<std::string>> normalized_texts(
      divide_round_up(encoded.texts.size(), texts_per_task));
  parallel_for_blocks(encoded.texts.size(), texts_per_task, [&](std::size_t begin, std::size_t end) {
    for (std::string_view& text : std::span(encoded.texts).subspan(begin, end - begin)) {
      if (!may_need_nfc(text)) continue;
      std::string composed = normalize_to_nfc(text);
      if (composed != text)
        text = normalized_texts[begin / texts_per_task].emplace_front(std::move(composed));
    }
  });
  fill_category(std::move(encoded), column);
}

std::string make_similarity_key(std::string_view text) {
  std::string key = fold_case_and_width(trim_whitespace(text));
  if (key.ends_with('.')) key.pop_back();
  return key;
}

std::string find_similar_levels(std::span<const std::string> levels) {
  std::unordered_map<std::string, std::string_view> level_by_key;
  for (const std::string& level : levels) {
    const auto [other, is_new] = level_by_key.try_emplace(make_similarity_key(level), level);
    if (!is_new) return fmt::format("{} and {}", quote_text(other->second), quote_text(level));
  }
  return {};
}

}  // namespace foldwise
