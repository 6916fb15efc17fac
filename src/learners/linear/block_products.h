// Matrix products on a cached block of centred rows, during which the table's next rows are prefetched.
//
// A fold's rows are scattered, so reading them takes about as long as multiplying them, unless the two
// overlap. Blocks are padded to whole cache lines, which lets the kernels read them in place.
#pragma once

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::linear {

// The table rows that the caller reads next.
struct UpcomingRows {
  ConstMatrixView table;
  Rows rows;
};

// Operands are padded with finite values to a multiple of this size, where a function asks for it.
inline constexpr std::size_t block_padding = 8;

[[nodiscard]] constexpr std::size_t get_padded_size(std::size_t size) {
  return divide_round_up(size, block_padding) * block_padding;
}

// An odd number of cache lines, which spreads a column over all cache sets.
[[nodiscard]] constexpr std::size_t get_block_stride(std::size_t column_count) {
  return get_padded_size(column_count) | block_padding;
}

// As add_gram. The columns of `block`, and both sides of `gram`, are padded.
void add_block_gram(ConstMatrixView block, MatrixView gram, UpcomingRows upcoming);

// result += block * right. The rows of `block`, and the columns of `right`, are padded.
void add_block_product(ConstMatrixView block, ConstMatrixView right, MatrixView result,
                       UpcomingRows upcoming);

}  // namespace foldwise::linear
