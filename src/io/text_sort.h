// Sorts texts bytewise. An identifier column has one text per row, and comparing the texts directly would
// miss the cache at every step, so a segment of each is packed into an integer key, and the keys are sorted.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace foldwise {

struct TextSortEntry {
  std::uint32_t code : 31;
  // Whether it equals the text before it.
  bool is_duplicate : 1;
};

// Each entry's code indexes `texts`. Sets `is_duplicate`.
void sort_by_text(std::span<TextSortEntry> entries, std::span<const std::string_view> texts);

}  // namespace foldwise
