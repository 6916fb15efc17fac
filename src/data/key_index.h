// Numbers distinct 64-bit keys in order of first insertion, in an open-addressing hash table.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace foldwise {

class KeyIndex {
 public:
  // Returns the index of `key`, which is the previous size() if it is new.
  std::uint32_t insert(std::uint64_t key) {
    const std::size_t slot = find_slot(key);
    if (slots_[slot] != empty_slot) return slots_[slot];
    slots_[slot] = keys_.size();
    keys_.push_back(key);
    if (3 * keys_.size() > slots_.size()) rehash();
    return keys_.size() - 1;
  }

  // Returns size() if `key` is absent.
  [[nodiscard]] std::uint32_t find(std::uint64_t key) const {
    const std::uint32_t index = slots_[find_slot(key)];
    return index == empty_slot ? keys_.size() : index;
  }

  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] std::span<const std::uint64_t> get_keys() const { return keys_; }
  [[nodiscard]] std::size_t get_size_in_bytes() const {
    return keys_.capacity() * sizeof(std::uint64_t) + slots_.size() * sizeof(std::uint32_t);
  }

 private:
  static constexpr std::uint32_t empty_slot = std::numeric_limits<std::uint32_t>::max();

  // Fibonacci hashing, with linear probing.
  [[nodiscard]] std::size_t find_slot(std::uint64_t key) const {
    std::size_t slot = (key * 0x9E3779B97F4A7C15) >> (64 - std::countr_zero(slots_.size()));
    while (slots_[slot] != empty_slot && keys_[slots_[slot]] != key) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void rehash() {
    slots_.assign(2 * slots_.size(), empty_slot);
    for (std::size_t index = 0; index < keys_.size(); ++index) slots_[find_slot(keys_[index])] = index;
  }

  std::vector<std::uint64_t> keys_;
  // The size is a power of two.
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(16, empty_slot);
};

}  // namespace foldwise
