// Vector kernels for the histograms of symmetric trees.
//
// Each tree merges a column's bins into *slots*. The slots of up to eight columns form a group, whose slot
// indices fit one byte each, so one 64-bit word holds a row's slots. A histogram entry packs a 32-bit
// fixed-point gradient above a 32-bit hessian, so adding a row is one integer addition, and subtraction is
// exact.
#pragma once

#include <cstdint>
#include <span>

#include "learners/trees/boosting/leaf_kernels.h"

namespace foldwise::trees {

using SlotSum = std::int64_t;

inline constexpr std::size_t max_group_columns = 8;
inline constexpr std::size_t max_group_slots = 256;
// Rows of prefix sums, and the arrays that pack_slots writes, are padded to a multiple of this.
inline constexpr std::size_t slot_padding = 16;

// The slot of a bin is first_slot + (bin * scale + offset) / 256, or first_slot + missing_slot.
struct SlotMap {
  const std::uint8_t* bins = nullptr;
  std::uint16_t scale = 256;
  std::uint16_t offset = 0;
  std::uint16_t missing_bin = 0;
  std::uint16_t missing_slot = 0;
  std::uint16_t first_slot = 0;
};

// Writes the slot of maps[i] to byte i of each row's word. `words` has 2 * slot_padding elements of padding.
void pack_slots(std::span<const SlotMap> maps, std::size_t row_count, std::uint64_t* words);

// An empty `hessians` means that all are 1.
void quantize_derivatives(std::span<const double> gradients, std::span<const double> hessians,
                          double gradient_step, double hessian_step, SlotSum* sums);

// sums[row] += sign * values[row].
void add_signed_values(std::span<const double> values, double sign, double* sums);

struct SampledRows {
  Rows rows;
  const LeafIndex* leaves = nullptr;
  // Applied to each leaf index.
  LeafIndex leaf_mask = 0;
  // One for each training row.
  const SlotSum* derivatives = nullptr;
};

// Adds each row to its `column_count` slots in `histogram`, which is leaves × `slot_count`.
void add_to_slots(const std::uint64_t* words, std::size_t column_count, std::size_t slot_count,
                  const SampledRows& sample, SlotSum* histogram);

// One column's prefix sums over its slots, with a row for each leaf.
struct PrefixSums {
  SlotSum* values = nullptr;
  std::size_t row_count = 0;
  std::size_t slot_count = 0;
  // A multiple of slot_padding.
  std::size_t stride = 0;
};

// Subtracts the second half of the rows from the first half.
void subtract_sibling_sums(const PrefixSums& sums);

// Writes to scores[slot] the sum over the rows of the score (see node_split.h) of splitting after that slot.
// The last slot's score is that of not splitting. `scores` has `stride` elements, and `l2` is positive.
void score_slots(const PrefixSums& sums, float l2, float* scores);

}  // namespace foldwise::trees
