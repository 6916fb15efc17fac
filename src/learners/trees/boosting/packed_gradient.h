// Fixed-point gradient and hessian sums.
//
// Integer sums are exact. So a histogram does not depend on row order, histogram subtraction is exact, and
// tied splits have equal scores. The hessian and the row count share a word, so adding a row to a bin is one
// 128-bit addition.
#pragma once

#include <cstdint>

#include "learners/trees/splitting/node_split.h"

namespace foldwise::trees {

struct alignas(16) PackedGradient {
  std::int64_t gradient;
  // The hessian in the high bits, and the row count in the low `row_bits` bits.
  std::int64_t hessian_and_rows;

  PackedGradient& operator+=(const PackedGradient& other) {
    gradient += other.gradient;
    hessian_and_rows += other.hessian_and_rows;
    return *this;
  }
  [[nodiscard]] PackedGradient operator-(const PackedGradient& other) const {
    return {gradient - other.gradient, hessian_and_rows - other.hessian_and_rows};
  }
};

// The quantization steps of one tree. They are powers of two, chosen so that the sum over all rows nearly
// fills a double's 53-bit significand, or the bits not used by the row count.
struct GradientQuantization {
  double gradient_step = 1;
  double hessian_step = 1;
  int row_bits = 0;
  // The expected gain of one extra leaf on a random subset of rows.
  double null_gain = 0;

  [[nodiscard]] std::int64_t get_row_mask() const { return (std::int64_t{1} << row_bits) - 1; }
  [[nodiscard]] NodeStatistics unpack_statistics(const PackedGradient& packed) const {
    return {.row_count = static_cast<double>(packed.hessian_and_rows & get_row_mask()),
            .weight = static_cast<double>(packed.hessian_and_rows >> row_bits) * hessian_step,
            .sum = static_cast<double>(packed.gradient) * gradient_step};
  }
};

}  // namespace foldwise::trees
