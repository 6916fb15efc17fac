// Vectorised sorts, for orders that are computed many times.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/rows.h"

namespace foldwise {

// The positions of `values` from the smallest up. Equal values keep their order. No value may be NaN.
[[nodiscard]] std::vector<Row> argsort(std::span<const double> values);
[[nodiscard]] std::vector<Row> argsort(Rows values);

struct alignas(16) WideKey {
  std::uint64_t low;
  std::uint64_t high;
};

// In place, as numbers of 128 bits.
void sort_ascending(std::span<WideKey> keys);

}  // namespace foldwise
