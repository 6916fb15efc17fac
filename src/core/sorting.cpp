#include "core/sorting.h"

#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/buffer.h"

namespace foldwise {
namespace {

template <class Key>
void sort_keys(std::span<Key> keys) {
  // Highway's sort has no form for a processor without vectors, as some virtual machines present.
  static const bool has_vectors = (hwy::SupportedTargets() & ~(HWY_SCALAR | HWY_EMU128)) != 0;
  if (!has_vectors) {
    std::sort(keys.begin(), keys.end());
    return;
  }
  thread_local const hwy::Sorter sorter;
  sorter(keys.data(), keys.size(), hwy::SortAscending());
}

// Unsigned integers in the order of the doubles.
std::uint64_t to_ordered_bits(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

}  // namespace

std::vector<Row> argsort(std::span<const double> values) {
  Buffer<hwy::uint128_t> keys(values.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = {.lo = i, .hi = to_ordered_bits(values[i])};
  sort_keys(std::span(keys));
  std::vector<Row> order(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) order[i] = static_cast<Row>(keys[i].lo);
  return order;
}

std::vector<Row> argsort(Rows values) {
  Buffer<std::uint64_t> keys(values.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = std::uint64_t{values[i]} << 32 | i;
  sort_keys(std::span(keys));
  // Narrowing leaves the positions.
  return {keys.begin(), keys.end()};
}

void sort_ascending(std::span<WideKey> keys) {
  static_assert(sizeof(WideKey) == sizeof(hwy::uint128_t));
  sort_keys(std::span(reinterpret_cast<hwy::uint128_t*>(keys.data()), keys.size()));
}

}  // namespace foldwise
