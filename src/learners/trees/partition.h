// Partitioning a node's rows between its two children.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/selection_kernels.h"

namespace foldwise::trees {

// A node's half-open range in a row array.
struct RowRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] static RowRange from_size(std::size_t size) { return {0, static_cast<std::uint32_t>(size)}; }
  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] RowRange get_prefix(std::size_t count) const {
    return {begin, static_cast<std::uint32_t>(begin + count)};
  }
  [[nodiscard]] RowRange drop_prefix(std::size_t count) const { return {get_prefix(count).end, end}; }
  [[nodiscard]] std::span<Row> slice_rows(std::span<Row> rows) const { return rows.subspan(begin, size()); }
};

// A stable partition: moves the rows that go left to the front, and returns their count. `scratch` must have
// capacity for all of `rows`.
template <class GoesLeft>
std::size_t partition_rows(std::span<Row> rows, Row* scratch, GoesLeft goes_left) {
  constexpr std::size_t block_size = 512;
  std::size_t left_count = 0;
  std::size_t i = 0;
  while (rows.size() - i >= 4 * selection_lanes) {
    const Rows block_rows =
        rows.subspan(i, std::min(block_size, (rows.size() - i) / selection_lanes * selection_lanes));
    std::array<std::uint8_t, block_size> flags;
    for (std::size_t first = 0; first < block_rows.size(); first += selection_lanes) {
      // A loop of fixed length is unrolled.
      for (std::size_t lane = 0; lane < selection_lanes; ++lane)
        flags[first + lane] = static_cast<std::uint8_t>(goes_left(block_rows[first + lane]));
    }
    left_count += partition_by_mask(block_rows, flags.data(), &rows[left_count], scratch + (i - left_count));
    i += block_rows.size();
  }
  // A row is written to both sides and one side advances: a branch would be mispredicted half the time.
  for (; i < rows.size(); ++i) {
    const Row row = rows[i];
    const bool is_left = goes_left(row);
    rows[left_count] = row;
    scratch[i - left_count] = row;
    left_count += static_cast<std::size_t>(is_left);
  }
  std::copy_n(scratch, rows.size() - left_count, rows.begin() + left_count);
  return left_count;
}

// A bitset of categorical levels.
class LevelSet {
 public:
  // `levels` are ascending, and there is at least one. The last word stays empty, for all higher levels.
  explicit LevelSet(std::span<const std::int32_t> levels) : words_(levels.back() / 64 + 2, 0) {
    for (const std::int32_t level : levels) words_[level / 64] |= std::uint64_t{1} << (level % 64);
  }

  [[nodiscard]] bool contains(std::size_t level) const {
    return ((words_[std::min(level / 64, words_.size() - 1)] >> (level % 64)) & 1) != 0;
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace foldwise::trees
