// A bitonic sorting network that sorts several sequences of equal length at once. Highway includes this once
// for each target.
//
// The keys are a matrix with a vector in each row. A sequence has four adjacent columns, and is sorted down
// the first column, then down the second, and so on. So all but three stages compare whole rows, with no
// shuffle, and a cumulative sum in sorted order is a running sum of rows.
#if defined(FOLDWISE_SORTING_NETWORK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOLDWISE_SORTING_NETWORK_INL_H
#undef FOLDWISE_SORTING_NETWORK_INL_H
#else
#define FOLDWISE_SORTING_NETWORK_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels {

namespace hn = hwy::HWY_NAMESPACE;
using KeyTag = hn::CappedTag<std::uint32_t, 16>;
using KeyVector = hn::Vec<KeyTag>;
inline constexpr KeyTag key_tag;
inline constexpr std::size_t key_lanes = hn::MaxLanes(key_tag);
inline constexpr std::size_t sequence_lanes = 4;
static_assert(key_lanes >= sequence_lanes);

// The rows that fit in the first-level cache.
inline constexpr std::size_t max_cached_rows = (24 << 10) / sizeof(KeyVector);

// The key matrix has `base << level` rows. Runs of `base` rows are sorted in registers.
struct NetworkShape {
  std::size_t base;
  std::size_t level;

  // The smallest shape that holds `key_count` keys of each sequence.
  [[nodiscard]] static HWY_INLINE NetworkShape from_key_count(std::size_t key_count) {
    constexpr std::array<std::uint8_t, 8> bases = {2, 2, 4, 4, 5, 6, 8, 8};
    const std::size_t last_row = (key_count - 1) / sequence_lanes;
    const std::size_t level = std::bit_width(last_row / 8);
    return {bases[last_row >> level], level};
  }
  [[nodiscard]] HWY_INLINE std::size_t get_row_count() const { return base << level; }
};

HWY_INLINE void compare_exchange(KeyVector& lower, KeyVector& upper) {
  const KeyVector minimum = hn::Min(lower, upper);
  // With AVX-512, a three-way XOR is one instruction, and can run on more ports than a maximum.
  upper = key_lanes == 16 ? hn::Xor3(lower, upper, minimum) : hn::Max(lower, upper);
  lower = minimum;
}

// Batcher's odd-even merge sort of eight inputs, less the comparators beyond `Count`.
template <std::size_t Count, std::size_t Step = 0>
HWY_INLINE void sort_registers(KeyVector* rows) {
  constexpr std::array lower = {0, 2, 4, 6, 0, 1, 4, 5, 1, 5, 0, 1, 2, 3, 2, 3, 1, 3, 5};
  constexpr std::array upper = {1, 3, 5, 7, 2, 3, 6, 7, 2, 6, 4, 5, 6, 7, 4, 5, 2, 4, 6};
  if constexpr (Step < lower.size()) {
    constexpr std::size_t first = lower[Step];
    constexpr std::size_t second = upper[Step];
    if constexpr (second < Count) compare_exchange(rows[first], rows[second]);
    sort_registers<Count, Step + 1>(rows);
  }
}

// What is known of the order within a run of rows.
enum class RunOrder { unsorted, sorted_halves, bitonic };

template <std::size_t Count, RunOrder Order>
HWY_INLINE void order_registers(KeyVector* rows) {
  if constexpr (Order == RunOrder::unsorted || Count % 2 == 1) {
    sort_registers<Count>(rows);
  } else {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Count / 2; ++i)
      compare_exchange(rows[i], rows[Order == RunOrder::bitonic ? i + Count / 2 : Count - 1 - i]);
    order_registers<Count / 2, RunOrder::bitonic>(rows);
    order_registers<Count / 2, RunOrder::bitonic>(rows + Count / 2);
  }
}

// Divides each run of `Count` × `part_length` rows into `Count` bitonic parts, in ascending order.
template <std::size_t Count, RunOrder Order>
HWY_INLINE void divide_runs(std::uint32_t* keys, std::size_t row_count, std::size_t part_length) {
  const std::size_t stride = part_length * key_lanes;
  for (std::uint32_t* run = keys; run < keys + row_count * key_lanes; run += Count * stride) {
    for (std::size_t offset = 0; offset < stride; offset += key_lanes) {
      // Reading the second of two sorted halves backwards makes the run bitonic.
      const std::array starts = {
          run + offset, run + (Order == RunOrder::sorted_halves ? stride - key_lanes - offset : offset)};
      KeyVector rows[Count];
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Count; ++i) rows[i] = hn::Load(key_tag, starts[2 * i / Count] + i * stride);
      order_registers<Count, Order>(rows);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Count; ++i) hn::Store(rows[i], key_tag, starts[2 * i / Count] + i * stride);
    }
  }
}

// Runs `stage_count` stages, from 1 to 3, in one pass over the keys.
template <RunOrder Order>
HWY_NOINLINE void run_stages(std::uint32_t* keys, std::size_t row_count, std::size_t part_length,
                             std::size_t stage_count) {
  if (stage_count == 3) {
    divide_runs<8, Order>(keys, row_count, part_length);
  } else if (stage_count == 2) {
    divide_runs<4, Order>(keys, row_count, part_length);
  } else {
    divide_runs<2, Order>(keys, row_count, part_length);
  }
}

// Sorts each column of each run of `Base << level` rows. Above max_cached_rows there must be one run.
template <std::size_t Base>
HWY_NOINLINE void merge_runs(std::uint32_t* keys, std::size_t row_count, std::size_t level, RunOrder order) {
  while (level > 0) {
    const std::size_t stage_count = std::min<std::size_t>(level, 3);
    level -= stage_count;
    if (order == RunOrder::bitonic) {
      run_stages<RunOrder::bitonic>(keys, row_count, Base << level, stage_count);
    } else {
      run_stages<RunOrder::sorted_halves>(keys, row_count, Base << level, stage_count);
    }
    order = RunOrder::bitonic;
    if (row_count <= max_cached_rows) continue;
    for (std::size_t row = 0; row < row_count; row += Base << level)
      merge_runs<Base>(keys + row * key_lanes, Base << level, level, order);
    return;
  }
  divide_runs<Base, RunOrder::bitonic>(keys, row_count, 1);
}

template <std::size_t Base>
HWY_NOINLINE void sort_columns(std::uint32_t* keys, std::size_t level) {
  const std::size_t row_count = Base << level;
  if (row_count > max_cached_rows) {
    sort_columns<Base>(keys, level - 1);
    sort_columns<Base>(keys + row_count / 2 * key_lanes, level - 1);
    merge_runs<Base>(keys, row_count, level, RunOrder::sorted_halves);
    return;
  }
  divide_runs<Base, RunOrder::unsorted>(keys, row_count, 1);
  for (std::size_t run_level = 1; run_level <= level; ++run_level)
    merge_runs<Base>(keys, row_count, run_level, RunOrder::sorted_halves);
}

HWY_INLINE KeyVector order_lane_pairs(KeyVector row) {
  const KeyVector swapped = hn::Shuffle2301(row);
  return hn::OddEven(hn::Max(row, swapped), hn::Min(row, swapped));
}

// Each `Width` adjacent columns hold two sorted sequences. Makes the columns bitonic, and ascending.
template <std::size_t Width>
HWY_NOINLINE void exchange_columns(std::uint32_t* keys, std::size_t row_count) {
  const hn::Repartition<std::uint64_t, KeyTag> pair_tag;
  for (std::size_t row = 0; 2 * row < row_count; ++row) {
    std::uint32_t* const top = keys + row * key_lanes;
    std::uint32_t* const bottom = keys + (row_count - 1 - row) * key_lanes;
    KeyVector lower = hn::Load(key_tag, top);
    KeyVector upper = hn::Load(key_tag, bottom);
    upper = Width == 2 ? hn::Shuffle2301(upper) : hn::Shuffle0123(upper);
    compare_exchange(lower, upper);
    if constexpr (Width == 2) {
      hn::Store(hn::OddEven(upper, lower), key_tag, top);
      hn::Store(hn::Shuffle2301(hn::OddEven(lower, upper)), key_tag, bottom);
    } else {
      const auto lower_pairs = hn::BitCast(pair_tag, lower);
      const auto upper_pairs = hn::BitCast(pair_tag, upper);
      hn::Store(order_lane_pairs(hn::BitCast(key_tag, hn::OddEven(upper_pairs, lower_pairs))), key_tag, top);
      hn::Store(
          order_lane_pairs(hn::Shuffle0123(hn::BitCast(key_tag, hn::OddEven(lower_pairs, upper_pairs)))),
          key_tag, bottom);
    }
  }
}

template <std::size_t Base>
HWY_INLINE void run_network(std::uint32_t* keys, std::size_t level) {
  const std::size_t row_count = Base << level;
  sort_columns<Base>(keys, level);
  exchange_columns<2>(keys, row_count);
  merge_runs<Base>(keys, row_count, level, RunOrder::bitonic);
  exchange_columns<4>(keys, row_count);
  merge_runs<Base>(keys, row_count, level, RunOrder::bitonic);
}

// `keys` is aligned, and has shape.get_row_count() rows.
inline void sort_sequences(std::uint32_t* keys, NetworkShape shape) {
  if (shape.base == 8) {
    run_network<8>(keys, shape.level);
  } else if (shape.base == 6) {
    run_network<6>(keys, shape.level);
  } else if (shape.base == 5) {
    run_network<5>(keys, shape.level);
  } else if (shape.base == 4) {
    run_network<4>(keys, shape.level);
  } else {
    run_network<2>(keys, shape.level);
  }
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels
HWY_AFTER_NAMESPACE();

#endif
