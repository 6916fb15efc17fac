// The vector kernels of coarse_search.h.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "learners/trees/cart/sorted_search.h"

namespace foldwise::trees {

inline constexpr std::size_t coarse_bin_count = 256;
// The bytes that select_positions may read after the last position's bins.
inline constexpr std::size_t coarse_padding = 64 * sort_width;

// The first class's weight, the row count and the second class's weight, so that one addition updates all.
struct CoarseSums {
  static constexpr int count_shift = 21;
  static constexpr int second_shift = 2 * count_shift;
  static constexpr std::uint32_t max_weight = (1U << count_shift) - 1;

  // `shift` is zero for the first class, and second_shift for the second.
  [[nodiscard]] static std::uint64_t pack_row(std::uint64_t weight, int shift) {
    return (weight << shift) + (1U << count_shift);
  }
  [[nodiscard]] std::uint32_t get_first_weight() const { return bits & max_weight; }
  [[nodiscard]] std::uint32_t get_row_count() const { return (bits >> count_shift) & max_weight; }
  [[nodiscard]] std::uint32_t get_second_weight() const { return bits >> second_shift; }

  std::uint64_t bits = 0;
};

// Element i has the CoarseSums of the bins below i.
using CoarseHistogram = std::array<std::uint64_t, coarse_bin_count + 1>;
// One bit for each bin.
using CoarseBinSet = std::array<std::uint8_t, coarse_bin_count / 8>;

// For each histogram, the bins that can hold or border a split that ties with the best of all the histograms'
// splits and `max_score`.
void find_candidate_bins(const NodeSample& node, std::span<const CoarseHistogram> histograms,
                         double max_score, std::span<CoarseBinSet> bin_sets);

// Writes each position below `position_count` for which bins[position * sort_width + index] is in `bin_set`,
// in any order, and returns their count.
[[nodiscard]] std::size_t select_positions(const std::uint8_t* bins, std::size_t position_count,
                                           std::size_t index, const CoarseBinSet& bin_set, Row* positions);

}  // namespace foldwise::trees
