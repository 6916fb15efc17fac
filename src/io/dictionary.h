// Dictionary encoding: assigns codes in order of first occurrence, so a repeated text is parsed only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/buffer.h"

namespace foldwise {

// A text column before type inference. A code indexes `texts`, or is missing_code. `texts` may have
// duplicates.
struct DictionaryColumn {
  std::vector<std::int32_t> codes;
  Buffer<std::string_view> texts;
};

inline constexpr std::size_t texts_per_task = 16'384;

// Holds views: the texts must outlive it.
//
// For identifiers and free text, lookups find no match and miss the cache. Once many texts have shown few
// repeats, the dictionary disables lookup, and each further text gets a new code.
class StringDictionary {
 public:
  // `row_count` is the length of the column or chunk to encode.
  explicit StringDictionary(std::size_t row_count) : row_count_(row_count) {}

  [[nodiscard]] std::int32_t intern_text(std::string_view text);
  [[nodiscard]] Buffer<std::string_view> take_texts() && { return std::move(texts_); }

 private:
  // Stores a short text inline, so that a lookup needs no indirection, or the hash of a longer text.
  struct Slot {
    std::uint64_t head = 0;
    std::uint64_t tail = 0;
    std::uint32_t size = 0;
    std::int32_t code = -1;

    [[nodiscard]] static Slot from_text(std::string_view text);
    [[nodiscard]] std::size_t compute_hash() const;
  };

  std::int32_t append_text(std::string_view text);
  void grow_or_disable_lookup();

  std::size_t row_count_;
  // Open addressing, with a load factor of at most 1/2. Empty once lookup is disabled.
  Buffer<Slot> slots_ = Buffer<Slot>(8);
  Buffer<std::string_view> texts_;
  // Consecutive repeats of one text count once: an identifier column may repeat one missing-value token.
  std::size_t repeat_count_ = 0;
  std::int32_t last_repeated_ = -1;
};

}  // namespace foldwise
