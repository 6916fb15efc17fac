// Vector kernels on an array that holds each row's leaf index, and whether it is in a tree's row sample.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/buffer.h"
#include "core/rows.h"

namespace foldwise::trees {

using LeafIndex = std::uint16_t;

// Set in the leaf index of a row that is outside the sample.
inline constexpr LeafIndex unsampled_flag = 0x8000;

// The number of elements past its result that select_rows may write.
inline constexpr std::size_t selection_padding = 16;

// Sets each element to 0 with probability `fraction`, and otherwise to unsampled_flag.
void draw_row_sample(std::uint64_t key, double fraction, std::span<LeafIndex> leaves);

// Writes the rows with (leaves[row] & mask) == value to `rows`, ascending, and returns their count.
std::size_t select_rows(std::span<const LeafIndex> leaves, LeafIndex mask, LeafIndex value, Row* rows);

// Sets `bit` for the rows whose bin is in [first_bin, first_bin + bin_count), and returns their count.
std::size_t mark_bins_in_range(std::span<const std::uint8_t> bins, std::uint8_t first_bin,
                               std::uint8_t bin_count, LeafIndex bit, LeafIndex* leaves);

// A set of bins, laid out for byte shuffles: the low four bits of a bin index one of two 16-byte tables.
struct BinSet {
  alignas(16) std::array<std::uint8_t, 32> bytes{};

  void insert(std::uint8_t bin) { bytes[bin / 128 * 16 + bin % 16] |= 1 << (bin / 16 % 8); }
  [[nodiscard]] bool contains(std::uint8_t bin) const {
    return (bytes[bin / 128 * 16 + bin % 16] >> (bin / 16 % 8) & 1) != 0;
  }
};

// Moves the rows of leaf `source` whose bin is in `selected_bins` to leaf `destination`, and returns their
// count. Each row keeps its unsampled_flag.
std::size_t relabel_rows(std::span<const std::uint8_t> bins, const BinSet& selected_bins, LeafIndex source,
                         LeafIndex destination, LeafIndex* leaves);

// Sets `bit` for the rows that a numeric SplitRule sends right.
void mark_values_above(std::span<const double> values, double threshold, bool missing_left, LeafIndex bit,
                       LeafIndex* leaves);

// Moves the rows at `node` to `left_child`, or to the next node if a numeric SplitRule sends them right.
void move_to_children(std::span<const double> values, double threshold, bool missing_left, LeafIndex node,
                      LeafIndex left_child, LeafIndex* nodes);

// Adds each row's element of `values`, whose size is a power of two, to its score.
void add_leaf_values(const LeafIndex* leaves, std::span<const double> values, std::span<double> scores);

}  // namespace foldwise::trees
