#include "io/text_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/buffer.h"
#include "core/parallel.h"
#include "core/sorting.h"
#include "io/dictionary.h"

namespace foldwise {
namespace {

using Texts = std::span<const std::string_view>;

constexpr std::size_t segment_bytes = 11;

// From the most significant byte: a zero-padded segment of `text`, a length byte, and `code`. The length is
// segment_bytes + 1 if the text continues.
WideKey make_sort_key(std::string_view text, std::uint32_t code) {
  std::array<std::uint64_t, 2> words = {};
  std::memcpy(words.data(), text.data(), std::min(text.size(), segment_bytes));
  const std::uint64_t length = std::min(text.size(), segment_bytes + 1);
  return {.low = std::byteswap(words[1]) | length << 32 | code, .high = std::byteswap(words[0])};
}

bool has_more_bytes(const WideKey& key) { return (key.low >> 32 & 0xFF) > segment_bytes; }

bool has_same_segment(const WideKey& one, const WideKey& other) {
  return one.high == other.high && one.low >> 32 == other.low >> 32;
}

void sort_by_comparison(std::span<TextSortEntry> entries, Texts texts) {
  const auto get_text = [&](TextSortEntry text) { return texts[text.code]; };
  std::ranges::sort(entries, {}, get_text);
  for (std::size_t index = 0; index < entries.size(); ++index)
    entries[index].is_duplicate = index > 0 && get_text(entries[index - 1]) == get_text(entries[index]);
}

// The length of the entries' common prefix, which is at least `known_length`.
std::size_t find_common_prefix_length(std::span<const TextSortEntry> entries, Texts texts,
                                      std::size_t known_length) {
  std::string_view prefix = texts[entries.front().code].substr(known_length);
  for (std::size_t index = 1; index < entries.size() && !prefix.empty(); ++index) {
    const std::string_view rest = texts[entries[index].code].substr(known_length);
    if (!rest.starts_with(prefix)) prefix = {prefix.begin(), std::ranges::mismatch(prefix, rest).in1};
  }
  return known_length + prefix.size();
}

// `keys` is a scratch buffer.
void sort_from_depth(std::size_t depth, std::span<TextSortEntry> entries, std::span<WideKey> keys,
                     Texts texts) {
  constexpr std::size_t max_comparison_sort_size = 8;
  constexpr std::size_t max_depth = 1000;
  if (entries.size() <= max_comparison_sort_size || depth > max_depth) {
    sort_by_comparison(entries, texts);
    return;
  }
  depth = find_common_prefix_length(entries, texts, depth);
  parallel_for_blocks(entries.size(), texts_per_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end; ++index)
      keys[index] = make_sort_key(texts[entries[index].code].substr(depth), entries[index].code);
  });
  sort_ascending(keys);
  for (std::size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
    for (; end < keys.size() && has_same_segment(keys[begin], keys[end]); ++end)
      entries[end] = {.code = static_cast<std::uint32_t>(keys[end].low), .is_duplicate = end > begin};
    if (end - begin > 1 && has_more_bytes(keys[begin]))
      sort_from_depth(depth + segment_bytes, entries.subspan(begin, end - begin),
                      keys.subspan(begin, end - begin), texts);
  }
}

}  // namespace

void sort_by_text(std::span<TextSortEntry> entries, Texts texts) {
  Buffer<WideKey> keys(entries.size());
  sort_from_depth(0, entries, keys, texts);
}

}  // namespace foldwise
