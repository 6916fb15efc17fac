#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "foldwise/types.h"

namespace foldwise {

// A missing number, or a score that does not exist.
inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

// 0, 1, ..., count - 1.
template <class Index = Row>
[[nodiscard]] std::vector<Index> make_indices(std::size_t count) {
  std::vector<Index> sequence(count);
  std::iota(sequence.begin(), sequence.end(), Index{0});
  return sequence;
}

// values[rows[0]], values[rows[1]], ...
template <class Values>
[[nodiscard]] auto gather_elements(const Values& values, Rows rows) {
  std::vector<std::remove_cvref_t<decltype(values[0])>> gathered;
  gathered.reserve(rows.size());
  for (const Row row : rows) gathered.push_back(values[row]);
  return gathered;
}

[[nodiscard]] constexpr std::size_t divide_round_up(std::size_t count, std::size_t divisor) {
  return (count + divisor - 1) / divisor;
}

}  // namespace foldwise
