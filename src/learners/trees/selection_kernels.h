// Vector kernels for order-preserving selection (stream compaction).
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/rows.h"

namespace foldwise::trees {

// The maximum number of elements that a kernel processes at once.
inline constexpr std::size_t selection_lanes = 16;

// Writes the rows whose `goes_left` is set to `left` and the others to `right`, and returns the left count.
// rows.size() is a multiple of selection_lanes, and both outputs have capacity for all rows. `left` may alias
// `rows` at the same or a lower address.
std::size_t partition_by_mask(Rows rows, const std::uint8_t* goes_left, Row* left, Row* right);

}  // namespace foldwise::trees
