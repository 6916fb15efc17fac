#include "io/dictionary.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "io/unaligned.h"

namespace foldwise {
namespace {

constexpr std::size_t max_inline_length = 16;

// XOR of the two halves of a 128-bit product, which depends on every bit of `word`.
std::uint64_t mix_bits(std::uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(word) * 0x9E3779B97F4A7C15;
  return static_cast<std::uint64_t>(product ^ (product >> 64));
}

}  // namespace

inline StringDictionary::Slot StringDictionary::Slot::from_text(std::string_view text) {
  const char* const bytes = text.data();
  const auto size = static_cast<std::uint32_t>(text.size());
  if (size > max_inline_length) return {XXH3_64bits(bytes, size), 0, size};
  // Loads from both ends, which may overlap, cover the text without a loop.
  if (size >= 8)
    return {load_unaligned<std::uint64_t>(bytes), load_unaligned<std::uint64_t>(bytes + size - 8), size};
  if (size >= 4)
    return {load_unaligned<std::uint32_t>(bytes), load_unaligned<std::uint32_t>(bytes + size - 4), size};
  if (size == 0) return {};
  return {
      std::uint64_t{load_unaligned<std::uint8_t>(bytes)} << 8 | load_unaligned<std::uint8_t>(bytes, size / 2),
      load_unaligned<std::uint8_t>(bytes, size - 1), size};
}

inline std::size_t StringDictionary::Slot::compute_hash() const {
  return mix_bits(mix_bits(head + size) ^ tail);
}

std::int32_t StringDictionary::intern_text(std::string_view text) {
  if (slots_.empty()) return append_text(text);
  const Slot key = Slot::from_text(text);
  for (std::size_t slot_index = key.compute_hash();; ++slot_index) {
    Slot& slot = slots_[slot_index & (slots_.size() - 1)];
    if (slot.code < 0) {
      const std::int32_t code = append_text(text);
      slot = {key.head, key.tail, key.size, code};
      if (2 * texts_.size() >= slots_.size()) grow_or_disable_lookup();
      return code;
    }
    if (slot.head == key.head && slot.tail == key.tail && slot.size == key.size &&
        (key.size <= max_inline_length || texts_[slot.code] == text)) {
      repeat_count_ += std::exchange(last_repeated_, slot.code) != slot.code ? 1 : 0;
      return slot.code;
    }
  }
}

std::int32_t StringDictionary::append_text(std::string_view text) {
  texts_.push_back(text);
  return static_cast<std::int32_t>(texts_.size() - 1);
}

void StringDictionary::grow_or_disable_lookup() {
  constexpr std::size_t min_sample_size = 1024;
  if (texts_.size() >= std::max(min_sample_size, row_count_ / 16) && 2 * repeat_count_ < texts_.size()) {
    slots_ = Buffer<Slot>();
    texts_.reserve(row_count_);
    return;
  }
  const std::size_t size = 2 * slots_.size();
  for (const Slot& slot : std::exchange(slots_, Buffer<Slot>(size))) {
    if (slot.code < 0) continue;
    std::size_t slot_index = slot.compute_hash();
    while (slots_[slot_index & (size - 1)].code >= 0) ++slot_index;
    slots_[slot_index & (size - 1)] = slot;
  }
}

}  // namespace foldwise
