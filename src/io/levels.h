// Builds categorical columns from dictionary-encoded text.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "foldwise/table.h"
#include "io/dictionary.h"

namespace foldwise {

// How many values hold each text. The empty text counts for none.
[[nodiscard]] std::vector<std::size_t> count_text_occurrences(const DictionaryColumn& encoded);

enum class LevelOrder { alphabetical, as_given };

// Fills `column` with the texts that are in use, as they are. An empty text is missing, and texts that are
// equal and next to each other in `order` become one level.
void fill_category(DictionaryColumn encoded, Column& column, LevelOrder order = LevelOrder::alphabetical);

// As fill_category, but merges equivalent texts: TRUE and true, or two encodings of an accent.
void fill_category_from_file(DictionaryColumn encoded, Column& column);

// Equal for texts that differ only in letter case, width, padding or a closing full stop.
[[nodiscard]] std::string make_similarity_key(std::string_view text);

// Two levels with one key, as `"Yes" and "yes"`. Usually empty.
[[nodiscard]] std::string find_similar_levels(std::span<const std::string> levels);

}  // namespace foldwise
