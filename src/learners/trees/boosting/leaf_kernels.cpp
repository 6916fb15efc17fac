#include "learners/trees/boosting/leaf_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/boosting/leaf_kernels.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline leaf_kernels {

namespace hn = hwy::HWY_NAMESPACE;

// The loops without Highway operations are vectorized by the compiler, for each target.

void draw_row_sample(std::uint64_t key, double fraction, std::span<LeafIndex> leaves) {
  const auto limit = static_cast<std::uint32_t>(std::ceil(std::ldexp(fraction, 31)));
  const auto offset = static_cast<std::uint32_t>(key);
  const auto multiplier = static_cast<std::uint32_t>(key >> 32) | 1;
  LeafIndex* const flags = leaves.data();
  for (std::size_t row = 0; row < leaves.size(); ++row) {
    // A random affine map of the row index, then two xor-shift-multiply rounds.
    std::uint32_t hash = static_cast<std::uint32_t>(row) * multiplier + offset;
    hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
    flags[row] = hash >> 1 < limit ? 0 : unsampled_flag;
  }
}

std::size_t select_rows(std::span<const LeafIndex> leaves, LeafIndex mask, LeafIndex value, Row* rows) {
  std::size_t count = 0;
  std::size_t row = 0;
#if HWY_TARGET <= HWY_AVX3
  const hn::CappedTag<std::uint32_t, selection_padding> words;
  const hn::Rebind<LeafIndex, decltype(words)> indices;
  auto row_vector = hn::Iota(words, 0);
  for (; row + hn::Lanes(words) <= leaves.size(); row += hn::Lanes(words)) {
    const auto leaf = hn::PromoteTo(words, hn::LoadU(indices, &leaves[row]));
    const auto is_selected = hn::Eq(hn::And(leaf, hn::Set(words, mask)), hn::Set(words, value));
    hn::StoreU(hn::Compress(row_vector, is_selected), words, rows + count);
    count += hn::CountTrue(words, is_selected);
    row_vector = hn::Add(row_vector, hn::Set(words, hn::Lanes(words)));
  }
#else
  // Without a compress instruction, a table lists the set bits of each 8-bit mask.
  static constexpr auto positions = [] {
    std::array<std::array<std::uint8_t, 8>, 256> table{};
    for (std::size_t bits = 0; bits < table.size(); ++bits) {
      for (std::uint8_t lane = 0, size = 0; lane < 8; ++lane) {
        if ((bits >> lane & 1) != 0) table[bits][size++] = lane;
      }
    }
    return table;
  }();
  const hn::CappedTag<LeafIndex, 8> indices;
  const hn::CappedTag<std::uint32_t, 8> words;
  const hn::Rebind<std::uint8_t, decltype(words)> bytes;
  for (; row + hn::Lanes(indices) <= leaves.size(); row += hn::Lanes(indices)) {
    const auto leaf = hn::And(hn::LoadU(indices, &leaves[row]), hn::Set(indices, mask));
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(indices, hn::Eq(leaf, hn::Set(indices, value)), bits.data());
    for (std::size_t lane = 0; lane < hn::Lanes(indices); lane += hn::Lanes(words)) {
      const auto offsets = hn::PromoteTo(words, hn::LoadU(bytes, &positions[bits[0]][lane]));
      hn::StoreU(hn::Add(offsets, hn::Set(words, row)), words, rows + count + lane);
    }
    count += hwy::PopCount(bits[0]);
  }
#endif
  for (; row < leaves.size(); ++row) {
    rows[count] = row;
    count += static_cast<std::size_t>((leaves[row] & mask) == value);
  }
  return count;
}

std::size_t mark_bins_in_range(std::span<const std::uint8_t> bins, std::uint8_t first_bin,
                               std::uint8_t bin_count, LeafIndex bit, LeafIndex* HWY_RESTRICT leaves) {
  std::size_t count = 0;
  // A block's count fits the width of a leaf index.
  constexpr std::size_t block_size = 1 << 15;
  for (std::size_t first = 0; first < bins.size(); first += block_size) {
    const std::size_t end = std::min(bins.size(), first + block_size);
    LeafIndex block_count = 0;
    for (std::size_t row = first; row < end; ++row) {
      const auto is_marked =
          static_cast<LeafIndex>(static_cast<std::uint8_t>(bins[row] - first_bin) < bin_count);
      leaves[row] |= static_cast<LeafIndex>(is_marked * bit);
      block_count += is_marked;
    }
    count += block_count;
  }
  return count;
}

std::size_t relabel_rows(std::span<const std::uint8_t> bins, const BinSet& selected_bins, LeafIndex source,
                         LeafIndex destination, LeafIndex* HWY_RESTRICT leaves) {
  constexpr LeafIndex index_mask = unsampled_flag - 1;
  const LeafIndex changed_bits = source ^ destination;
  std::size_t count = 0;
  std::size_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<std::uint8_t> bytes;
  const hn::Half<decltype(bytes)> half_bytes;
  const hn::ScalableTag<LeafIndex> indices;
  alignas(16) static constexpr std::array<std::uint8_t, 16> bit_values = {1, 2, 4, 8, 16, 32, 64, 128,
                                                                          1, 2, 4, 8, 16, 32, 64, 128};
  const auto bit_table = hn::LoadDup128(bytes, bit_values.data());
  const auto lower_table = hn::LoadDup128(bytes, selected_bins.bytes.data());
  const auto upper_table = hn::LoadDup128(bytes, selected_bins.bytes.data() + 16);
  const auto relabel_vector = [&](auto flags, LeafIndex* first) HWY_ATTR {
    const auto leaf = hn::LoadU(indices, first);
    const auto is_moved =
        hn::And(hn::Eq(hn::And(leaf, hn::Set(indices, index_mask)), hn::Set(indices, source)),
                hn::Gt(hn::PromoteTo(indices, flags), hn::Zero(indices)));
    hn::StoreU(hn::Xor(leaf, hn::IfThenElseZero(is_moved, hn::Set(indices, changed_bits))), indices, first);
    count += hn::CountTrue(indices, is_moved);
  };
  for (; row + hn::Lanes(bytes) <= bins.size(); row += hn::Lanes(bytes)) {
    const auto bin = hn::LoadU(bytes, &bins[row]);
    const auto low_bits = hn::And(bin, hn::Set(bytes, 15));
    const auto table_bytes =
        hn::IfThenElse(hn::TestBit(bin, hn::Set(bytes, 128)), hn::TableLookupBytes(upper_table, low_bits),
                       hn::TableLookupBytes(lower_table, low_bits));
    const auto flags = hn::And(table_bytes, hn::TableLookupBytes(bit_table, hn::ShiftRight<4>(bin)));
    relabel_vector(hn::LowerHalf(half_bytes, flags), leaves + row);
    relabel_vector(hn::UpperHalf(half_bytes, flags), leaves + row + hn::Lanes(indices));
  }
#endif
  for (; row < bins.size(); ++row) {
    if ((leaves[row] & index_mask) != source || !selected_bins.contains(bins[row])) continue;
    leaves[row] ^= changed_bits;
    ++count;
  }
  return count;
}

void mark_values_above(std::span<const double> values, double threshold, bool missing_left, LeafIndex bit,
                       LeafIndex* HWY_RESTRICT leaves) {
  // A missing value (NaN) fails every comparison.
  if (missing_left) {
    for (std::size_t row = 0; row < values.size(); ++row) leaves[row] |= values[row] > threshold ? bit : 0;
  } else {
    for (std::size_t row = 0; row < values.size(); ++row) leaves[row] |= values[row] <= threshold ? 0 : bit;
  }
}

void move_to_children(std::span<const double> values, double threshold, bool missing_left, LeafIndex node,
                      LeafIndex left_child, LeafIndex* HWY_RESTRICT nodes) {
  const LeafIndex left_offset = left_child - node;
  const LeafIndex right_offset = left_offset + 1;
  const auto move_row = [&](std::size_t row, bool goes_right) HWY_ATTR {
    const LeafIndex mask = nodes[row] == node ? 0xFFFF : 0;
    nodes[row] += mask & (goes_right ? right_offset : left_offset);
  };
  if (missing_left) {
    for (std::size_t row = 0; row < values.size(); ++row) move_row(row, values[row] > threshold);
  } else {
    for (std::size_t row = 0; row < values.size(); ++row) move_row(row, !(values[row] <= threshold));
  }
}

void add_leaf_values(const LeafIndex* leaves, std::span<const double> values, std::span<double> scores) {
  const std::size_t mask = values.size() - 1;
  const double* HWY_RESTRICT const leaf_values = values.data();
  double* HWY_RESTRICT const sums = scores.data();
  HWY_UNROLL(4)
  for (std::size_t row = 0; row < scores.size(); ++row) sums[row] += leaf_values[leaves[row] & mask];
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline leaf_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(draw_row_sample);
HWY_EXPORT(select_rows);
HWY_EXPORT(mark_bins_in_range);
HWY_EXPORT(relabel_rows);
HWY_EXPORT(mark_values_above);
HWY_EXPORT(move_to_children);
HWY_EXPORT(add_leaf_values);

void draw_row_sample(std::uint64_t key, double fraction, std::span<LeafIndex> leaves) {
  HWY_DYNAMIC_DISPATCH(draw_row_sample)(key, fraction, leaves);
}

std::size_t select_rows(std::span<const LeafIndex> leaves, LeafIndex mask, LeafIndex value, Row* rows) {
  return HWY_DYNAMIC_DISPATCH(select_rows)(leaves, mask, value, rows);
}

std::size_t mark_bins_in_range(std::span<const std::uint8_t> bins, std::uint8_t first_bin,
                               std::uint8_t bin_count, LeafIndex bit, LeafIndex* leaves) {
  return HWY_DYNAMIC_DISPATCH(mark_bins_in_range)(bins, first_bin, bin_count, bit, leaves);
}

std::size_t relabel_rows(std::span<const std::uint8_t> bins, const BinSet& selected_bins, LeafIndex source,
                         LeafIndex destination, LeafIndex* leaves) {
  return HWY_DYNAMIC_DISPATCH(relabel_rows)(bins, selected_bins, source, destination, leaves);
}

void mark_values_above(std::span<const double> values, double threshold, bool missing_left, LeafIndex bit,
                       LeafIndex* leaves) {
  HWY_DYNAMIC_DISPATCH(mark_values_above)(values, threshold, missing_left, bit, leaves);
}

void move_to_children(std::span<const double> values, double threshold, bool missing_left, LeafIndex node,
                      LeafIndex left_child, LeafIndex* nodes) {
  HWY_DYNAMIC_DISPATCH(move_to_children)(values, threshold, missing_left, node, left_child, nodes);
}

void add_leaf_values(const LeafIndex* leaves, std::span<const double> values, std::span<double> scores) {
  HWY_DYNAMIC_DISPATCH(add_leaf_values)(leaves, values, scores);
}

}  // namespace foldwise::trees
#endif
