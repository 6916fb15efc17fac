// Finds the next occurrence of any of four bytes. Fields are too short for a SIMD search of each, so a
// bitmask is computed for a whole window at once, and a search only counts trailing zeros.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "io/unaligned.h"

namespace foldwise {

class ByteFinder {
 public:
  // A byte may be given twice.
  using TargetBytes = std::array<char, 4>;

  ByteFinder(std::string_view text, TargetBytes targets) : text_(text), targets_(targets) {}

  // The first target byte at or after `position`, or the end of the text.
  [[nodiscard]] const char* find_next(const char* position) {
    constexpr std::size_t bits_per_step = 56;
    for (std::size_t offset = position - text_.data(); offset < text_.size();) {
      if (offset - window_start_ >= window_size_) mark_window(offset);
      const std::size_t bit = offset - window_start_;
      const std::uint64_t bits = load_unaligned<std::uint64_t>(&bitmask_[bit / 8]) >> (bit % 8);
      if (bits != 0) return text_.data() + offset + std::countr_zero(bits);
      offset += std::min(bits_per_step, window_size_ - bit);
    }
    return text_.data() + text_.size();
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  static constexpr std::size_t max_window_size = 2048;

  void mark_window(std::size_t offset);

  std::string_view text_;
  TargetBytes targets_;
  std::size_t window_start_ = 0;
  std::size_t window_size_ = 0;
  // A bit for each byte of the window, and then a word of zeros.
  std::array<std::uint8_t, max_window_size / 8 + sizeof(std::uint64_t)> bitmask_ = {};
};

}  // namespace foldwise
