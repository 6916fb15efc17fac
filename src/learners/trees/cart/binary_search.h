#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace foldwise::trees {

// The number of `values` that are at most `limit`, all of which come first. A binary search without branches.
template <class T>
[[nodiscard]] std::uint32_t count_values_up_to(std::span<const T> values, T limit) {
  if (values.empty()) return 0;
  std::size_t first = 0;
  for (std::size_t length = values.size(); length > 1;) {
    const std::size_t half = length / 2;
    __builtin_prefetch(&values[first + half / 2]);
    __builtin_prefetch(&values[first + half + half / 2]);
    first += values[first + half] <= limit ? half : 0;
    length -= half;
  }
  return first + (values[first] <= limit ? 1 : 0);
}

}  // namespace foldwise::trees
